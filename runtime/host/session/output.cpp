#include "runtime/host/session/output.hpp"

#include <unistd.h>

#include "platform/base/files.hpp"
#include "platform/base/threads.hpp"

namespace spile::host {

void Output::flush_if_full() {
  constexpr std::size_t full = 64 << 10;
  if (buffer_.size() >= full) flush();
}

void Output::flush() {
  if (buffer_.empty() && !OutputFiles::must_switch()) return;
  submit({buffer_.size(), [this, text = buffer_] {
            if (failure_ == 0) failure_ = files_.write(text);
          }});
  buffer_.clear();
}

void Output::switch_file() {
  flush();
  submit({0, [this] {
            if (failure_ == 0) failure_ = files_.switch_file();
          }});
}

void Output::say(std::string line) {
  flush();
  submit({line.size(), [line = std::move(line)] { write_fully(STDERR_FILENO, line); }});
}

void Output::stop_waiting_for_reader() {
  writer_ = thread_without_signals([this](const std::stop_token& stop) { work_through_jobs(stop); });
}

void Output::wait_for_reader() { writer_ = {}; }

void Output::submit(Job job) {
  if (!writer_.joinable()) return job.write();
  // A reader that keeps up then has the text before whatever staprun does next, such as start a command.
  constexpr std::chrono::milliseconds patience{20};
  std::unique_lock lock(mutex_);
  backlog_ += job.bytes;
  jobs_.push_back(std::move(job));
  if (jobs_.size() > 1) return;
  changed_.notify_all();
  changed_.wait_for(lock, patience, [this] { return jobs_.empty(); });
}

// A request to stop takes effect only when no job is left.
void Output::work_through_jobs(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
    const Job& job = jobs_.front();
    lock.unlock();
    job.write();
    lock.lock();
    backlog_ -= job.bytes;
    jobs_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace spile::host
