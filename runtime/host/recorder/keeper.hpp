// The thread of a background script that takes its output and messages, and hands them on.
// It shares the session's process, so scripts that leave out stp_pid() do not trace it.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/host/recorder/backlog.hpp"
#include "runtime/host/recorder/boot_log.hpp"
#include "runtime/host/recorder/channel.hpp"
#include "runtime/host/recorder/recorder.hpp"

namespace spile::recorder {

class Keeper {
 public:
  // Takes over standard output and error. `starter` hears how the start went.
  Keeper(const std::string& name, Mode mode, const host::SessionOptions& options, const Descriptor& starter);

  void probes_are_live();
  // Returns once the output has been delivered, or is no longer wanted.
  void finish(int status);

 private:
  static constexpr int still_running = -1;

  struct Stream {
    Tag tag;
    Descriptor pipe;
    Backlog held;
  };

  void run();
  void wait();
  void collect(Stream& stream, bool to_the_end);
  void answer_starter(int status);
  void greet_visitors();
  void greet(Descriptor visitor);
  void listen_to_reader();
  void deliver();
  void write_boot_log();
  void stop_script();
  void say_farewell(int status);

  [[nodiscard]] bool writes_file() const { return mode_ == Mode::file || (log_ && log_->is_open()); }
  [[nodiscard]] bool has_room(const Stream& stream) const;
  [[nodiscard]] bool is_done() const;
  Backlog& output() { return streams_[0].held; }
  Backlog& messages() { return streams_[1].held; }

  std::string name_, path_;
  Mode mode_;
  std::size_t limit_;
  std::optional<Listener> listener_;
  std::optional<BootLog> log_;
  std::array<Stream, 2> streams_ = {{{Tag::output}, {Tag::message}}};
  Descriptor starter_, reader_, bell_;
  std::vector<Descriptor> newcomers_, removers_;
  bool stop_sent_ = false;
  bool log_failed_ = false;

  std::atomic<bool> live_ = false;
  std::atomic<int> status_ = still_running;
  std::jthread thread_;
};

}  // namespace spile::recorder
