#include "tools/stap/link.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <sys/epoll.h>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include "platform/arch/arch.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"

namespace spile::remote {
namespace {

constexpr std::string_view direct_url = "direct://";
constexpr std::size_t longest_held_line = 1 << 20;

// Gives the end that the child writes.
Descriptor make_pipe(Descriptor& ours) {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  ours.reset(ends[0]);
  fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  return Descriptor(ends[1]);
}

// ssh stays in the terminal's process group, to ask for passwords. It must outlast Ctrl-C, to bring back
// what the end probes print, but not stap.
void shield_ssh() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) std::signal(signal, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

}  // namespace

std::vector<std::string> command_for(const std::string& url, const std::string& local_staprun) {
  if (url == direct_url) return {local_staprun, "--serve"};
  const bool has_other_scheme = url.find("://") != std::string::npos && !url.starts_with("ssh://");
  if (url.empty() || url.starts_with('-') || url.starts_with("unix:") || has_other_scheme) {
    throw std::runtime_error(fmt::format(
        "--remote takes [USER@]HOST, ssh://[USER@]HOST[:PORT], k8s://... or direct://, not '{}'", url));
  }
  // ssh takes the first value of an option, so the user's own come first.
  return {"/bin/sh",
          "-c",
          fmt::format(R"(exec {} -T -o ServerAliveInterval=15 -- "$@")", environment("SPILE_SSH", "ssh")),
          "stap",
          url,
          environment("SPILE_REMOTE_STAPRUN", "staprun") + " --serve"};
}

Link::Link(Destination destination, std::string prefix, bool whole_lines)
    : url_(std::move(destination.url)),
      prefix_(std::move(prefix)),
      cgroup_(std::move(destination.cgroup)),
      whole_lines_(whole_lines),
      answers_([this](char* buffer, std::size_t size) { return read_answer(buffer, size); }) {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  requests_.reset(ends[0]);
  const std::array<Descriptor, 3> streams = {Descriptor(ends[1]), make_pipe(output_.pipe),
                                             make_pipe(messages_.pipe)};
  child_.emplace(Launch{.command = destination.command,
                        .input = streams[0].get(),
                        .output = streams[1].get(),
                        .errors = streams[2].get(),
                        .is_isolated = false,
                        .prepare = url_ != direct_url ? shield_ssh : nullptr});
  process_.reset(check(syscall(SYS_pidfd_open, child_->pid(), 0), "cannot watch ssh"));
}

void Link::await_greeting() {
  std::string line;
  while (!line.starts_with(greeting)) line = answers_.line();  // a login script may print
  if (const std::string version = line.substr(greeting.size()); version != protocol_version) {
    throw std::runtime_error(fmt::format("staprun on {} speaks version {} of the protocol, and this stap {}",
                                         url_, version, protocol_version));
  }
  release_ = answers_.field();
  if (release_.empty() || release_.find('/') != std::string::npos)
    throw std::runtime_error(fmt::format("{} gives '{}' as its kernel's release", url_, release_));
  try {
    arch_ = &Arch::named(answers_.field());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot build for {}: {}", url_, error.what()));
  }
}

const std::string& Link::read_file(const std::string& path) {
  if (!files_.contains(path)) {
    send(field("read") + field(path));
    files_.emplace(path, answers_.field());
  }
  return files_.at(path);
}

std::vector<std::string> Link::mapped_files() {
  send(field("list") + field(cgroup_->option) + field(cgroup_->name));
  const std::string answer = answers_.field();
  const std::vector<std::string_view> paths = split(answer, {"\0", 1});
  return {paths.begin(), paths.end()};
}

std::pair<std::string, std::string> Link::fetch(const std::string& path) {
  send(field("fetch") + field(cgroup_->option) + field(cgroup_->name) + field(path));
  return {answers_.field(), answers_.field()};
}

void Link::start(const std::string& bundle, const std::vector<std::string>& arguments, bool is_framed) {
  if (is_framed) output_.framed.emplace();
  std::string request = fmt::format("{}{}{}\n", field("run"), field(bundle), arguments.size());
  for (const std::string& argument : arguments) request += field(argument);
  send(request);
}

void Link::signal(char byte) const { ::send(requests_.get(), &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

void Link::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(requests_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) fail();
    bytes.remove_prefix(sent);
  }
}

std::size_t Link::read_answer(char* buffer, std::size_t size) {
  for (;;) {
    const ssize_t count = read(output_.pipe.get(), buffer, size);
    if (count > 0) return count;
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) fail();
    std::array<pollfd, 2> watched = {{{output_.pipe.get(), POLLIN}, {messages_.pipe.get(), POLLIN}}};
    poll(watched.data(), watched.size(), -1);
    write_fully(STDERR_FILENO, take(messages_, false));
  }
}

void Link::fail() {
  shutdown(requests_.get(), SHUT_WR);
  for (take_output(); !status_; take_output()) {
    std::vector<pollfd> watched;
    for (const int fd : poll_fds()) watched.push_back({fd, POLLIN});
    poll(watched.data(), watched.size(), -1);
  }
  if (!release_.empty()) throw std::runtime_error(fmt::format("lost the connection to {}", url_));
  if (status_ == status_link_failed) throw std::runtime_error(fmt::format("cannot connect to {}", url_));
  throw std::runtime_error(fmt::format(
      "cannot start Spile's staprun on {}; if it is not on the PATH there, name it in SPILE_REMOTE_STAPRUN",
      url_));
}

std::array<int, 3> Link::poll_fds() const {
  return {output_.pipe.get(), messages_.pipe.get(), process_.get()};
}

// The end is that of the process, not of its pipes, which a process that it started may keep open.
std::string Link::take_output() {
  if (const std::optional<int> state = child_->status())
    status_ = WIFEXITED(*state) ? WEXITSTATUS(*state) : status_link_failed;
  std::string output = take(output_, status_.has_value());
  write_fully(STDERR_FILENO, take(messages_, status_.has_value()));
  if (status_)
    for (Descriptor* watched : {&output_.pipe, &messages_.pipe, &process_}) watched->reset();
  return output;
}

std::string Link::take(Stream& stream, bool is_last) {
  std::array<char, 64 << 10> buffer;  // all that a pipe holds
  const ssize_t count = stream.pipe ? read(stream.pipe.get(), buffer.data(), buffer.size()) : -1;
  if (count == 0) stream.pipe.reset();
  if (count > 0) (stream.framed ? *stream.framed : stream.waiting).append(buffer.data(), count);
  while (auto next = stream.framed ? take_frame(*stream.framed) : std::nullopt) {
    if (next->first == Frame::text) {
      stream.waiting += next->second;
    } else {
      frames_.push_back(std::move(*next));
    }
  }
  if (is_last && whole_lines_ && !stream.waiting.empty() && stream.waiting.back() != '\n')
    stream.waiting += '\n';

  const bool holds_back = whole_lines_ && stream.waiting.size() < longest_held_line;
  const std::size_t ready = holds_back ? stream.waiting.rfind('\n') + 1 : stream.waiting.size();
  std::string text;
  for (const char letter : std::string_view(stream.waiting).substr(0, ready)) {
    if (std::exchange(stream.at_line_start, letter == '\n')) text += prefix_;
    text += letter;
  }
  stream.waiting.erase(0, ready);
  return text;
}

// A descriptor leaves the set by itself when it is closed.
LinkWatcher::LinkWatcher(std::list<Link>& links)
    : watched_(check(epoll_create1(EPOLL_CLOEXEC), "cannot watch the hosts")) {
  for (Link& link : links) {
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &link}};
    for (const int fd : link.poll_fds())
      if (fd >= 0) check(epoll_ctl(watched_.get(), EPOLL_CTL_ADD, fd, &event), "cannot watch the hosts");
  }
}

std::vector<Link*> LinkWatcher::wait(std::chrono::milliseconds patience) {
  std::array<epoll_event, 64> events{};
  const int count =
      epoll_wait(watched_.get(), events.data(), events.size(), static_cast<int>(patience.count()));
  std::vector<Link*> links;
  for (int index = 0; index < count; ++index) {
    auto* link = static_cast<Link*>(events[index].data.ptr);
    if (!link->status() && std::ranges::count(links, link) == 0) links.push_back(link);
  }
  return links;
}

}  // namespace spile::remote
