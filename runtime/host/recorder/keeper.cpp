#include "runtime/host/recorder/keeper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <syslog.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "platform/base/threads.hpp"
#include "runtime/host/session/signals.hpp"

namespace spile::recorder {
namespace {

constexpr std::size_t usual_limit = 16 << 20;
constexpr std::size_t least_limit_at_boot = 64 << 20;
constexpr int pipe_bytes = 1 << 20;
constexpr int tending_ms = 100;

std::size_t limit_for(Mode mode, std::size_t chosen) {
  if (mode == Mode::boot) return std::max(chosen, least_limit_at_boot);
  return chosen != 0 ? chosen : usual_limit;
}

Descriptor capture(int stream) {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  Descriptor source(ends[0]);
  const Descriptor sink(ends[1]);
  fcntl(source.get(), F_SETFL, O_NONBLOCK);
  fcntl(source.get(), F_SETPIPE_SZ, pipe_bytes);
  check(dup2(sink.get(), stream), "cannot redirect the output");
  return source;
}

bool is_readable(int fd) {
  pollfd watched{fd, POLLIN};
  return poll(&watched, 1, 0) > 0;
}

void send_messages(const Descriptor& peer, std::string_view text) {
  for (std::size_t at = 0; at < text.size(); at += most_packet_text)
    send_packet(peer, Tag::message, text.substr(at, most_packet_text));
}

}  // namespace

Keeper::Keeper(const std::string& name, Mode mode, const host::SessionOptions& options,
               const Descriptor& starter)
    : name_(name),
      path_(options.output_path),
      mode_(mode),
      limit_(limit_for(mode, options.ring_bytes)),
      listener_(name),
      starter_(check(fcntl(starter.get(), F_DUPFD_CLOEXEC, 0), "cannot copy a descriptor")),
      bell_(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")) {
  if (mode == Mode::boot) log_.emplace(options.output_path, options.rotation);
  streams_[0].pipe = capture(STDOUT_FILENO);
  streams_[1].pipe = capture(STDERR_FILENO);
  thread_ = thread_without_signals([this] { run(); });
}

void Keeper::probes_are_live() {
  live_ = true;
  eventfd_write(bell_.get(), 1);
}

void Keeper::finish(int status) {
  status_ = status;
  eventfd_write(bell_.get(), 1);
  thread_.join();
}

void Keeper::run() {
  for (;; wait()) {
    // Read first, so that all that was written before them is collected below.
    const int status = status_;
    const bool started = live_ || status != still_running;
    for (Stream& stream : streams_) collect(stream, status != still_running);
    if (started && starter_) answer_starter(status);
    if (!starter_) greet_visitors();
    listen_to_reader();
    deliver();
    if (status != still_running && is_done()) return say_farewell(status);
  }
}

void Keeper::wait() {
  std::vector<pollfd> watched = {{bell_.get(), POLLIN}};
  if (!starter_) watched.push_back({listener_->fd(), POLLIN});
  for (const Descriptor& newcomer : newcomers_) watched.push_back({newcomer.get(), POLLIN});
  short reader_events = POLLIN;
  for (const Stream& stream : streams_) {
    if (has_room(stream)) watched.push_back({stream.pipe.get(), POLLIN});
    if (!stream.held.empty()) reader_events |= POLLOUT;
  }
  watched.push_back({reader_.get(), reader_events});
  poll(watched.data(), watched.size(), tending_ms);
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
}

// Without room the session waits, as for any slow reader, and counts what it loses meanwhile.
bool Keeper::has_room(const Stream& stream) const {
  if (stream.held.size() < limit_) return true;
  if (reader_) return false;
  return mode_ != Mode::boot || starter_ || host::interrupted();
}

void Keeper::collect(Stream& stream, bool to_the_end) {
  std::array<char, 64 << 10> buffer;
  for (ssize_t total = 0; total < pipe_bytes && (to_the_end || has_room(stream));) {
    const ssize_t count = read(stream.pipe.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    total += count;
    stream.held.append({buffer.data(), static_cast<std::size_t>(count)});
    if (mode_ == Mode::file && !starter_)
      syslog(LOG_DAEMON | LOG_WARNING, "%s: %.*s", name_.c_str(), static_cast<int>(count), buffer.data());
  }
  if (!reader_ && mode_ != Mode::boot) stream.held.keep_newest(limit_);
}

void Keeper::answer_starter(int status) {
  const bool failed = !live_ && status != 0;
  if (failed && mode_ != Mode::boot) {
    reader_ = std::move(starter_);
    return;
  }
  send_messages(starter_, messages().text());
  if (mode_ != Mode::boot) messages().consume(messages().size());
  send_packet(starter_, failed ? Tag::ended : Tag::live, failed ? std::to_string(status) : "");
  starter_.reset();
}

void Keeper::greet_visitors() {
  while (is_readable(listener_->fd())) {
    Descriptor visitor(accept4(listener_->fd(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!visitor) break;
    newcomers_.push_back(std::move(visitor));
  }
  for (Descriptor& newcomer : newcomers_)
    if (is_readable(newcomer.get())) greet(std::exchange(newcomer, {}));
  std::erase_if(newcomers_, [](const Descriptor& newcomer) { return !newcomer; });
}

void Keeper::greet(Descriptor visitor) {
  const std::optional<Packet> request = receive_packet(visitor);
  if (!request) return;
  listen_to_reader();  // which may have gone just now
  std::string refusal;
  if (request->text != protocol_version) {
    refusal = fmt::format("{} was started by another version of staprun; 'kill {}' ends it", name_, getpid());
  } else if (reader_) {
    refusal = fmt::format("another staprun is attached to {}", name_);
  } else if (writes_file() && request->tag != Tag::remove) {
    refusal = fmt::format("{} writes its output to {}", name_, path_);
  }
  if (!refusal.empty()) {
    send_packet(visitor, Tag::refused, refusal);
  } else if (request->tag == Tag::attach) {
    if (const std::uint64_t lost = output().take_overwritten() + messages().take_overwritten()) {
      send_messages(visitor, fmt::format("WARNING: the oldest {} bytes of output were overwritten "
                                         "(stap -s enlarges the buffer)\n",
                                         lost));
    }
    reader_ = std::move(visitor);
  } else {
    removers_.push_back(std::move(visitor));
    stop_script();
  }
}

void Keeper::listen_to_reader() {
  while (reader_ && is_readable(reader_.get())) {
    const std::optional<Packet> request = receive_packet(reader_);
    if (request && request->tag == Tag::stop) {
      stop_script();
      continue;
    }
    if (request) send_packet(reader_, Tag::live);
    reader_.reset();
  }
}

void Keeper::deliver() {
  if (!reader_) return write_boot_log();
  for (Stream& stream : streams_) {
    while (!stream.held.empty()) {
      const std::string_view part = stream.held.text().substr(0, most_packet_text);
      if (!send_packet(reader_, stream.tag, part, MSG_DONTWAIT)) return;
      stream.held.consume(part.size());
    }
  }
}

void Keeper::write_boot_log() {
  if (log_) log_->try_to_open();
  if (!log_ || !log_->is_open()) return;
  if (const int error = log_failed_ ? 0 : log_->write_output(output().text())) {
    messages().append(fmt::format("ERROR: cannot write to {}: {}\n", path_, std::strerror(error)));
    log_failed_ = true;
    stop_script();
  }
  output().consume(output().size());
  log_->write_messages(messages().text());
  messages().consume(messages().size());
}

// A second signal would end the process without its end probes.
void Keeper::stop_script() {
  if (std::exchange(stop_sent_, true) || status_ != still_running || host::interrupted()) return;
  kill(getpid(), SIGTERM);
}

// A script that ended by itself keeps its output until someone comes for it.
bool Keeper::is_done() const {
  if (reader_) return streams_[0].held.empty() && streams_[1].held.empty();
  return writes_file() || stop_sent_ || host::interrupted();
}

void Keeper::say_farewell(int status) {
  listener_.reset();  // whoever hears of the end may use the name at once
  if (!output().empty() && !writes_file())
    messages().append(
        fmt::format("WARNING: discarded {} bytes of output that nobody had read\n", output().size()));
  if (reader_) send_packet(reader_, Tag::ended, std::to_string(status));
  for (const Descriptor& remover : removers_) {
    send_messages(remover, messages().text());
    send_packet(remover, Tag::ended, "0");
  }
}

}  // namespace spile::recorder
