#include "runtime/host/monitor/monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "platform/ir/ir.hpp"

// Without this, curses makes macros of names such as `erase` and `clear`.
#define NCURSES_NOMACROS
#include <curses.h>

namespace spile::host {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view probe_times = "__timing";
constexpr std::size_t most_lines = 500, longest_line = 1000, most_probe_rows = 6;
constexpr auto time_between_frames = 100ms;
constexpr const char* help =
    "q quit  Tab next array  s sort  r reverse  Up Down scroll  S sort probes  p pause";

}  // namespace

Monitor::Monitor() : terminal_(std::fopen("/dev/tty", "r+e"), std::fclose) {
  if (!terminal_) throw std::runtime_error("--monitor needs a terminal");
  screen_ = newterm(nullptr, terminal_.get(), terminal_.get());
  if (screen_ == nullptr) throw std::runtime_error("--monitor does not know the terminal that TERM names");
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  probes_ = {.titles = {"probe", "at", "hits", "total ns", "min", "avg", "max"}, .sort_column = 3};
}

Monitor::~Monitor() {
  endwin();
  delscreen(screen_);
}

void Monitor::add_text(std::string_view text) {
  for (const char letter : text) {
    if (letter == '\n') output_.emplace_back();
    if (letter != '\n' && output_.back().size() < longest_line) output_.back() += letter;
    if (output_.size() > most_lines) output_.pop_front();
  }
  has_changed_ = true;
}

void Monitor::add_datum(std::span<const Value> values) {
  const auto what = static_cast<ir::Datum>(std::get<std::int64_t>(values[0]));
  if (is_paused_ || (what != ir::Datum::table && what != ir::Datum::row)) return;
  has_changed_ = true;
  if (what == ir::Datum::table) {
    filling_ = std::get<std::string>(values[1]);
    key_count_ = std::get<std::int64_t>(values[2]);
  }
  values = values.subspan(1);
  if (key_count_ == 0) {
    if (what == ir::Datum::table) return;
    const auto* text = std::get_if<std::string>(&values[0]);
    const auto number = [&](std::size_t index) { return std::get<std::int64_t>(values[index]); };
    scalars_[filling_] = text != nullptr      ? fmt::format("\"{}\"", *text)
                         : values.size() == 1 ? std::to_string(number(0))
                                              : fmt::format("(count {}, avg {})", number(0), number(3));
    return;
  }
  Sheet& sheet = filling_ == probe_times ? probes_ : arrays_[filling_];
  if (what == ir::Datum::table) return sheet.rows.clear();
  sheet.rows.emplace_back(values.begin(), values.end());
  if (!sheet.titles.empty()) return;
  for (std::size_t key = 1; key <= key_count_; ++key)
    sheet.titles.push_back(key_count_ == 1 ? "key" : fmt::format("key {}", key));
  if (values.size() == key_count_ + 1) sheet.titles.emplace_back("value");
  if (values.size() > key_count_ + 1)
    sheet.titles.insert(sheet.titles.end(), {"count", "sum", "min", "avg", "max"});
  sheet.sort_column = key_count_;
}

Sheet* Monitor::chosen_sheet() {
  return arrays_.empty() ? nullptr : &std::next(arrays_.begin(), chosen_ % arrays_.size())->second;
}

void Monitor::obey(int key) {
  if (key == 'q') must_quit_ = true;
  if (key == 'p') is_paused_ = !is_paused_;
  if (key == 'S') probes_.sort_by_next_column();
  if (key == '\t' || key == KEY_RIGHT) ++chosen_;
  if (key == KEY_LEFT) chosen_ += arrays_.size() - 1;
  Sheet* sheet = chosen_sheet();
  if (sheet == nullptr) return;
  const std::size_t step = key == KEY_NPAGE || key == KEY_PPAGE ? 10 : 1;
  if (key == 's') sheet->sort_by_next_column();
  if (key == 'r') sheet->descends = !sheet->descends;
  if (key == KEY_DOWN || key == KEY_NPAGE) sheet->first_row += step;
  if (key == KEY_UP || key == KEY_PPAGE) sheet->first_row -= std::min(step, sheet->first_row);
}

void Monitor::draw() {
  int line = 0;
  const auto put = [&](const std::string& text, attr_t style = A_NORMAL) {
    wattrset(stdscr, static_cast<int>(style));
    mvwaddnstr(stdscr, line++, 0, fmt::format("{:{}}", text, COLS).c_str(), COLS);
  };
  const auto put_sheet = [&](Sheet& sheet, std::size_t rows) {
    const int titles = line;
    for (const std::string& text : sheet.lines(rows)) put(text, line == titles ? A_BOLD : A_NORMAL);
  };
  const auto room = [&] { return static_cast<std::size_t>(std::max(LINES - 1 - line, 0)); };

  werase(stdscr);
  put(fmt::format("Probes ({}){}", probes_.rows.size(), is_paused_ ? "  PAUSED" : ""), A_REVERSE);
  put_sheet(probes_, most_probe_rows);
  std::string scalars;
  for (const auto& [name, value] : scalars_) scalars += fmt::format("{}={}  ", name, value);
  if (!scalars.empty()) {
    put("Globals", A_REVERSE);
    put(harmless(scalars));
  }
  if (Sheet* sheet = chosen_sheet()) {
    std::string names;
    for (auto& [name, each] : arrays_) names += &each == sheet ? " [" + name + "]" : " " + name;
    put(fmt::format("Arrays:{}  ({} rows)", names, sheet->rows.size()), A_REVERSE);
    put_sheet(*sheet, room() * 3 / 5);
  }
  put("Output", A_REVERSE);
  const std::size_t whole = output_.size() - (output_.back().empty() ? 1 : 0);
  for (std::size_t index = whole - std::min(whole, room()); index < whole; ++index)
    put(harmless(output_[index]));
  line = LINES - 1;
  put(help, A_REVERSE);
  // The command of -c shares the terminal, and may have written anywhere on it.
  redrawwin(stdscr);
  wrefresh(stdscr);
}

bool Monitor::tend() {
  bool was_asked = false;
  for (int key = wgetch(stdscr); key != ERR; key = wgetch(stdscr)) {
    obey(key);
    was_asked = true;
  }
  const auto now = std::chrono::steady_clock::now();
  if (was_asked || (has_changed_ && !is_paused_ && now - drawn_at_ >= time_between_frames)) {
    draw();
    drawn_at_ = now;
    has_changed_ = false;
  }
  return !must_quit_;
}

}  // namespace spile::host
