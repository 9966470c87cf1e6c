// Colours for the messages on standard error, as --color and SYSTEMTAP_COLORS choose them.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <string_view>

namespace spile {

class Palette {
 public:
  static bool is_choice(std::string_view when) {
    return when == "never" || when == "always" || when == "auto";
  }

  explicit Palette(std::string_view when = "auto") {
    if (when == "never" || (when == "auto" && !terminal_wants_colour())) return;
    const char* chosen = std::getenv("SYSTEMTAP_COLORS");
    std::istringstream items(chosen != nullptr ? chosen : "error=01;31:warning=00;33:source=00;34:caret=01");
    for (std::string item; std::getline(items, item, ':');) {
      const std::size_t equals = item.find('=');
      if (equals == std::string::npos ||
          item.find_first_not_of("0123456789;", equals + 1) != std::string::npos) {
        codes_.clear();
        return;
      }
      codes_[item.substr(0, equals)] = item.substr(equals + 1);
    }
  }

  // Colours the prefix, places and carets of a message.
  [[nodiscard]] std::string paint(std::string_view message) const {
    std::string painted;
    while (!message.empty()) {
      const std::string_view line = message.substr(0, message.find('\n'));
      painted += paint_line(line);
      painted += message.substr(line.size(), 1);
      message.remove_prefix(std::min(message.size(), line.size() + 1));
    }
    return painted;
  }

 private:
  static bool terminal_wants_colour() {
    const char* terminal = std::getenv("TERM");
    const char* refusal = std::getenv("NO_COLOR");
    return isatty(STDERR_FILENO) != 0 && terminal != nullptr && terminal != std::string_view("dumb") &&
           (refusal == nullptr || *refusal == '\0');
  }

  [[nodiscard]] std::string paint_line(std::string_view line) const {
    constexpr std::string_view place = "        at: ";
    for (const std::string_view prefix : {"ERROR:", "parse error:", "semantic error:"})
      if (line.starts_with(prefix)) return highlight(line, 0, prefix.size(), "error");
    if (line.starts_with("WARNING:")) return highlight(line, 0, line.find(':') + 1, "warning");
    if (line.starts_with(place)) return highlight(line, place.size(), line.size(), "source");
    if (line.ends_with('^') && line.find_first_not_of(" \t") == line.size() - 1)
      return highlight(line, line.size() - 1, line.size(), "caret");
    return std::string(line);
  }

  [[nodiscard]] std::string highlight(std::string_view line, std::size_t from, std::size_t to,
                                      const std::string& part) const {
    std::string text(line);
    const auto code = codes_.find(part);
    return code == codes_.end() ? text : text.insert(to, "\033[m").insert(from, "\033[" + code->second + "m");
  }

  std::map<std::string, std::string> codes_;
};

}  // namespace spile
