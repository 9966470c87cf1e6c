// --monitor: a live view of a script's probes, globals and output, on the controlling terminal.
#pragma once

#include <chrono>
#include <cstdio>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "runtime/host/monitor/sheet.hpp"

struct screen;

namespace spile::host {

class Monitor {
 public:
  // Takes over the terminal until it goes. Throws std::runtime_error if there is none.
  Monitor();
  ~Monitor();

  void add_text(std::string_view text);
  // Takes what was printed to ir::Stream::data.
  void add_datum(std::span<const Value> values);

  // Readable when a key was pressed.
  [[nodiscard]] int descriptor() const { return fileno(terminal_.get()); }
  // Obeys the keys, and draws what has changed. Gives false once the user has asked to quit.
  bool tend();

 private:
  void obey(int key);
  void draw();
  Sheet* chosen_sheet();

  std::unique_ptr<FILE, int (*)(FILE*)> terminal_;
  screen* screen_ = nullptr;
  Sheet probes_;
  std::map<std::string, Sheet> arrays_;
  std::map<std::string, std::string> scalars_;
  std::deque<std::string> output_{1};
  std::string filling_;  // the global whose rows are arriving
  std::size_t key_count_ = 0, chosen_ = 0;
  bool has_changed_ = true, is_paused_ = false, must_quit_ = false;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace spile::host
