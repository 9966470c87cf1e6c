// Where a script's output and messages go, in the order in which they were made.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "runtime/host/files/output_files.hpp"
#include "runtime/host/remote/protocol.hpp"

namespace spile::host {

class Output {
 public:
  // If it `is_framed`, it goes to `stap --merge`, which must tell text from totals.
  Output(OutputFiles files, bool is_framed) : files_(std::move(files)), is_framed_(is_framed) {}
  ~Output() { wait_for_reader(); }

  // Text to write. After appending, call flush_if_full().
  std::string& buffer() { return buffer_; }
  void flush_if_full();
  // After a failure, it drops everything.
  void flush();
  void send_frame(remote::Frame kind, std::string_view bytes);
  void switch_file();
  // Writes to standard error, after the output so far.
  void say(std::string line);

  // Between these two, what would appear on a terminal waits in a file of its own.
  void hold_back_from_terminal();
  void release_to_terminal();

  // From now on a thread does the writing, so that a reader who pauses holds nothing else up.
  void stop_waiting_for_reader();
  // Returns once all is written. From then on, each write waits as it did at first.
  void wait_for_reader();
  // The bytes that the reader has yet to take.
  [[nodiscard]] std::size_t backlog() const { return backlog_; }

  // Only while writes wait for the reader.
  [[nodiscard]] const std::string& name() const { return files_.name(); }
  // The errno of the write that failed, or 0.
  [[nodiscard]] int failure() const { return failure_; }

 private:
  struct Job {
    std::size_t bytes = 0;
    std::function<void()> write;
  };
  void submit(Job job);
  void write(std::string bytes);
  void work_through_jobs(const std::stop_token& stop);

  OutputFiles files_;
  bool is_framed_;
  std::string buffer_;
  Descriptor held_;
  bool holds_output_ = false;
  std::atomic<int> failure_ = 0;
  std::atomic<std::size_t> backlog_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Job> jobs_;  // the first stays until it is done
  std::jthread writer_;
};

}  // namespace spile::host
