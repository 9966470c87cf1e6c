#include "runtime/vm/relay.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <stdexcept>

#include "platform/base/descriptor.hpp"
#include "runtime/vm/protocol.h"

namespace spile::vm {
namespace {

using End = Outcome::End;

// Turns the signals that end a script into a readable descriptor. SIGPIPE and SIGTTIN are held back
// too, so that they become errors from write() and read().
class SignalQueue {
 public:
  SignalQueue() {
    sigset_t signals;
    sigemptyset(&signals);
    for (int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGTTIN}) sigaddset(&signals, signal);
    queue_ = Descriptor(check(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
    sigprocmask(SIG_BLOCK, &signals, &before_);
  }
  ~SignalQueue() {
    while (take() != 0) continue;
    sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  int descriptor() const { return queue_.get(); }
  int take() {
    signalfd_siginfo notice{};
    return read(queue_.get(), &notice, sizeof notice) > 0 ? static_cast<int>(notice.ssi_signo) : 0;
  }

 private:
  Descriptor queue_;
  sigset_t before_{};
};

class Relay {
 public:
  Relay(int port, int output, Deadlines deadlines) : port_(port), output_(output), deadlines_(deadlines) {}

  Outcome run() {
    while (!ended_) {
      // The guest waits while its output does, but signals and deadlines never wait.
      pollfd watched[] = {
          {signals_.descriptor(), POLLIN},
          {input_wanted_ ? STDIN_FILENO : -1, POLLIN},
          unwritten_.empty() ? pollfd{port_, POLLIN} : pollfd{destination(), POLLOUT},
      };
      int patience = milliseconds_left();
      if (patience == 0) {
        end(End::timed_out);
      } else if (poll(watched, std::size(watched), patience) < 0) {
        if (errno != EINTR) throw_errno("poll");
      } else if (watched[0].revents != 0) {
        forward_signal(signals_.take());
      } else {
        if (watched[1].revents != 0) forward_input();
        if (watched[2].revents != 0) unwritten_.empty() ? receive() : write_output();
      }
    }
    return outcome_;
  }

 private:
  // A command that ignores this many signals is taken to be stuck.
  static constexpr int signal_limit = 3;

  void end(End how, int status = 0) {
    ended_ = true;
    outcome_.end = how;
    outcome_.status = status;
  }

  int milliseconds_left() const {
    using namespace std::chrono;
    int limit = outcome_.started || deadlines_.start == 0 ? deadlines_.finish : deadlines_.start;
    if (limit == 0) return -1;
    long left = duration_cast<milliseconds>(began_ + seconds(limit) - steady_clock::now()).count();
    return static_cast<int>(std::clamp(left, 0L, 60'000L));
  }

  // A failure means that the guest has gone, which receive() will find.
  void tell(vm_message message, int value, std::string_view payload = {}) const {
    vm_header header = {static_cast<uint8_t>(message), static_cast<uint8_t>(value),
                        static_cast<uint16_t>(payload.size())};
    std::string frame(reinterpret_cast<const char*>(&header), sizeof header);
    frame += payload;
    send(port_, frame.data(), frame.size(), MSG_NOSIGNAL);
  }

  void forward_signal(int signal) {
    if (signal == SIGPIPE || signal == SIGTTIN) return;
    if (!outcome_.started || ++signal_count_ == signal_limit) return end(End::interrupted, 128 + signal);
    tell(VM_SIGNAL, signal);
  }

  void forward_input() {
    char block[VM_PAYLOAD_LIMIT];
    ssize_t size = read(STDIN_FILENO, block, sizeof block);
    if (size < 0 && errno == EAGAIN) return;
    tell(VM_STREAM, STDIN_FILENO, {block, static_cast<size_t>(std::max<ssize_t>(size, 0))});
    input_wanted_ = false;
  }

  int destination() const { return stream_ == STDOUT_FILENO ? output_ : STDERR_FILENO; }

  void write_output() {
    ssize_t size = write(destination(), unwritten_.data(), unwritten_.size());
    if (size < 0 && errno == EPIPE) {
      tell(VM_STREAM, stream_);
      unwritten_.clear();
    } else if (size >= 0 || errno != EAGAIN) {
      unwritten_.erase(0, check(size, "cannot write the guest's output"));
    }
  }

  // Reads no further than the end of the current frame, and acts on it once it is whole.
  void receive() {
    size_t size = sizeof(vm_header) + (received_ < sizeof(vm_header) ? 0 : frame_.header.payload_size);
    ssize_t got = read(port_, reinterpret_cast<char*>(&frame_) + received_, size - received_);
    if (got <= 0) return end(End::guest_stopped);
    received_ += got;
    if (received_ < sizeof(vm_header)) return;
    if (frame_.header.payload_size > VM_PAYLOAD_LIMIT) throw std::runtime_error("the guest sent nonsense");
    if (received_ < sizeof(vm_header) + frame_.header.payload_size) return;
    received_ = 0;
    switch (frame_.header.message) {
      case VM_STREAM:
        stream_ = frame_.header.value;
        unwritten_.assign(frame_.payload, frame_.header.payload_size);
        break;
      case VM_STARTED: outcome_.started = true; break;
      case VM_INPUT_WANTED: input_wanted_ = true; break;
      case VM_KERNEL_FAULT: outcome_.kernel_fault = true; break;
      case VM_FINISHED: end(End::finished, frame_.header.value); break;
      default: throw std::runtime_error("the guest sent nonsense");
    }
  }

  int port_;
  int output_;
  Deadlines deadlines_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  SignalQueue signals_;
  int signal_count_ = 0;
  bool input_wanted_ = false;
  vm_frame frame_{};
  size_t received_ = 0;
  std::string unwritten_;
  int stream_ = STDOUT_FILENO;  // that `unwritten_` belongs to
  bool ended_ = false;
  Outcome outcome_;
};

}  // namespace

Outcome relay(int port, int output, Deadlines deadlines) { return Relay(port, output, deadlines).run(); }

}  // namespace spile::vm
