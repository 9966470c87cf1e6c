// The critical path as SVG: a row for each thread, with time running to the right.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "tools/stap-critical-path/report.hpp"

namespace spile::critical_path {
namespace {

constexpr double margin = 10, label_width = 300, plot_width = 880, row_height = 20, bar_height = 14;
constexpr double plot_left = margin + label_width, plot_top = 70, picture_width = plot_left + plot_width + 30;
constexpr double letter_width = 7.3;  // of a 12-pixel monospace font
constexpr double thinnest_bar = 0.05;

struct Style {
  const char* colour;
  const char* meaning;
};
// In the order of Step::Kind, and then for a thread that waits for another.
constexpr std::array<Style, 4> styles{{{"#7fc47f", "running"},
                                       {"#f2c14e", "waiting for a CPU"},
                                       {"#f08a7a", "waiting for a timer or device"},
                                       {"#dde2e8", "held up"}}};

std::string xml(std::string_view text) {
  std::string escaped;
  for (const char letter : text)
    escaped += letter == '&'   ? "&amp;"
               : letter == '<' ? "&lt;"
               : letter == '>' ? "&gt;"
                               : std::string(1, letter);
  return escaped;
}

std::string text_at(double x, double y, std::string text, double room = picture_width) {
  const auto letters = static_cast<std::size_t>(std::max(0.0, room / letter_width));
  if (text.size() > letters && letters < 8) return "";
  if (text.size() > letters) text.replace(letters - 2, std::string::npos, "..");
  return fmt::format("<text x='{:.1f}' y='{:.1f}'>{}</text>\n", x, y, xml(text));
}

// 1, 2 or 5 times a power of ten.
Microseconds tick_interval(Microseconds span) {
  for (Microseconds power = 1;; power *= 10) {
    for (const int factor : {1, 2, 5}) {
      if (span <= power * factor * 10) return power * factor;
    }
  }
}

class Timeline {
 public:
  explicit Timeline(const Path& path)
      : path_(path), span_(std::max<Microseconds>(path.goal.to - path.goal.from, 1)) {
    for (const Step& step : path.steps) {
      if (row_of_.try_emplace(step.thread, row_of_.size()).second) threads_.push_back(step.thread);
    }
  }

  [[nodiscard]] std::string draw() const {
    const double bottom = plot_top + row_height * static_cast<double>(threads_.size());
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
        "font-family='monospace' font-size='12'>\n<style>text {{ pointer-events: none }}</style>\n"
        "<rect width='100%' height='100%' fill='white'/>\n{2}{3}{4}{5}</svg>\n",
        picture_width, bottom + margin, heading(), grid(bottom), held_up_bars(), step_bars());
  }

 private:
  [[nodiscard]] double x_of(Microseconds time) const {
    return plot_left + plot_width * static_cast<double>(time - path_.goal.from) / static_cast<double>(span_);
  }

  [[nodiscard]] double top_of(const Thread* thread) const {
    return plot_top + row_height * static_cast<double>(row_of_.at(thread)) + (row_height - bar_height) / 2;
  }

  [[nodiscard]] std::string heading() const {
    std::string svg = text_at(margin, 20, headline(path_.goal));
    double x = plot_left;
    for (const Style& style : styles) {
      svg += fmt::format("<rect x='{:.1f}' y='30' width='12' height='12' fill='{}'/>\n", x, style.colour);
      svg += text_at(x + 16, 40, style.meaning);
      x += 40 + letter_width * static_cast<double>(std::string_view(style.meaning).size());
    }
    return svg;
  }

  [[nodiscard]] std::string grid(double bottom) const {
    std::string svg;
    for (Microseconds time = 0; time <= span_; time += tick_interval(span_)) {
      const double x = x_of(path_.goal.from + time);
      svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#eee'/>\n", x, plot_top, bottom);
      svg += fmt::format("<text x='{:.1f}' y='{}' text-anchor='middle'>{} ms</text>\n", x, plot_top - 6,
                         milliseconds(time));
    }
    for (const Thread* thread : threads_)
      svg += text_at(margin, top_of(thread) + 11, thread->label_at(path_.goal.to), label_width - margin);
    return svg;
  }

  [[nodiscard]] std::string bar(const Thread* thread, Microseconds from, Microseconds to, const Style& style,
                                const std::string& tip, const std::string& caption) const {
    const double width = x_of(to) - x_of(from);
    if (width < thinnest_bar || !row_of_.contains(thread)) return "";
    return fmt::format(
               "<rect x='{:.2f}' y='{}' width='{:.2f}' height='{}' fill='{}'><title>{:.3f} ms: "
               "{}</title></rect>\n",
               x_of(from), top_of(thread), width, bar_height, style.colour, milliseconds(to - from),
               xml(tip)) +
           text_at(x_of(from) + 3, top_of(thread) + 11, caption, width - 6);
  }

  [[nodiscard]] std::string held_up_bars() const {
    std::string svg;
    for (const Waiter& waiter : path_.waiters) {
      if (const Wait* wait = waiter.wait) {
        svg += bar(waiter.thread, std::max(wait->from, path_.goal.from), wait->to, styles.back(),
                   describe(waiter), wait->operation);
      }
    }
    return svg;
  }

  [[nodiscard]] std::string step_bars() const {
    std::string svg, handovers;
    const Thread* previous = nullptr;
    for (const Step& step : path_.steps) {
      svg += bar(step.thread, step.from, step.to, styles[static_cast<std::size_t>(step.kind)], describe(step),
                 step.wait ? step.wait->operation : "");
      if (previous != nullptr && previous != step.thread) {
        handovers += fmt::format("M{:.1f} {}V{}", x_of(step.from), top_of(previous) + bar_height / 2,
                                 top_of(step.thread) + bar_height / 2);
      }
      previous = step.thread;
    }
    // The lines go beneath the bars, and are faint, so that thousands of them hide nothing.
    return fmt::format(
               "<path d='{}' stroke='#555' stroke-opacity='0.35' stroke-width='0.5' "
               "pointer-events='none'/>\n",
               handovers) +
           svg;
  }

  const Path& path_;
  Microseconds span_;
  std::vector<const Thread*> threads_;
  std::map<const Thread*, std::size_t> row_of_;
};

}  // namespace

std::string svg_timeline(const Path& path) { return Timeline(path).draw(); }

}  // namespace spile::critical_path
