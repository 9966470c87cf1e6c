#include <fmt/core.h>
#include <getopt.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "platform/base/descriptor.hpp"
#include "platform/base/files.hpp"
#include "tools/stap-critical-path/report.hpp"

namespace spile::critical_path {
namespace {

constexpr const char* usage = R"(Usage: stap-critical-path [OPTION]... LOG
Names the chain of threads and operations that held things up.
LOG is the output of `stap --example waits`, or - for standard input.

  --to ID|NAME   explain the time until this thread ended; the default is the
                 script's target, or else the last thread to exit
  --top N        show the N activities that took longest (10)
  --steps        list every step in order of time instead
  --svg FILE     also draw a timeline
  -h, --help     show this text
)";

struct Options {
  std::string log, goal, svg;
  std::size_t top = 10;
  bool steps = false, help = false;
};

std::size_t to_count(std::string_view text) {
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr == end && count > 0) return count;
  throw std::runtime_error(fmt::format("--top takes a positive number, not '{}'", text));
}

Options parse_options(int argc, char** argv) {
  constexpr option names[] = {
      {"to", required_argument, nullptr, 't'},  {"top", required_argument, nullptr, 'n'},
      {"svg", required_argument, nullptr, 'g'}, {"steps", no_argument, nullptr, 's'},
      {"help", no_argument, nullptr, 'h'},      {}};
  Options options;
  for (int code = 0; (code = getopt_long(argc, argv, "h", names, nullptr)) != -1;) {
    switch (code) {
      case 't': options.goal = optarg; break;
      case 'n': options.top = to_count(optarg); break;
      case 'g': options.svg = optarg; break;
      case 's': options.steps = true; break;
      case 'h': return {.help = true};
      default: throw std::runtime_error("try 'stap-critical-path --help'");
    }
  }
  if (optind != argc - 1) throw std::runtime_error("give one log; try 'stap-critical-path --help'");
  options.log = argv[optind];
  if (std::error_code ignored; std::filesystem::equivalent(options.log, options.svg, ignored))
    throw std::runtime_error("--svg would overwrite the log");
  return options;
}

void run(const Options& options) {
  if (options.help) return fmt::print("{}", usage);
  constexpr std::size_t most_bytes = std::size_t{64} << 20;
  const Log log = parse_log(options.log == "-" ? read_to_end(STDIN_FILENO, "standard input", most_bytes)
                                               : read_file(options.log, most_bytes));
  if (!log.unreadable_lines.empty()) {
    fmt::print(stderr, "WARNING: lines that are not records: {}, the first at line {}\n",
               log.unreadable_lines.size(), log.unreadable_lines.front());
  }
  const Path path = find_path(choose_goal(log, options.goal));
  fmt::print("{}", options.steps ? list_of_steps(path) : ranking(path, options.top));
  if (!options.svg.empty()) write_file(options.svg, svg_timeline(path));
}

}  // namespace
}  // namespace spile::critical_path

int main(int argc, char** argv) {
  try {
    spile::critical_path::run(spile::critical_path::parse_options(argc, argv));
    spile::check(std::fflush(stdout), "cannot write the output");
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    fmt::print(stderr, "ERROR: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
