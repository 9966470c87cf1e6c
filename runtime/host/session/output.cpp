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
  write(is_framed_ ? remote::frame(remote::Frame::text, buffer_) : buffer_);
  buffer_.clear();
}

void Output::send_frame(remote::Frame kind, std::string_view bytes) {
  flush();
  write(remote::frame(kind, bytes));
}

void Output::hold_back_from_terminal() {
  flush();
  const TemporaryFolder folder;
  held_.reset(check(open((folder.path() + "/output").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                    "cannot hold the output"));
  holds_output_ = files_.is_standard_output() && isatty(STDOUT_FILENO) != 0;
}

void Output::release_to_terminal() {
  if (!held_) return;
  flush();
  const Descriptor held = std::move(held_);
  const std::optional<Bytes> text = Bytes::of_file(path_of(held));
  if (text) write_fully(holds_output_ ? STDOUT_FILENO : STDERR_FILENO, text->view());
}

void Output::write(std::string bytes) {
  if (held_ && holds_output_) {
    if (failure_ == 0) failure_ = write_fully(held_.get(), bytes);
    return;
  }
  submit({bytes.size(), [this, bytes = std::move(bytes)] {
            if (failure_ == 0) failure_ = files_.write(bytes);
          }});
}

void Output::switch_file() {
  flush();
  submit({0, [this] {
            if (failure_ == 0) failure_ = files_.switch_file();
          }});
}

void Output::say(std::string line) {
  flush();
  if (held_ && isatty(STDERR_FILENO) != 0) {
    write_fully(held_.get(), line);
    return;
  }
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
