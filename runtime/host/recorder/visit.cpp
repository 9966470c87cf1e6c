// Attaches to a background script, or ends it.
#include <fmt/core.h>
#include <fmt/format.h>
#include <poll.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "runtime/host/files/output_files.hpp"
#include "runtime/host/recorder/channel.hpp"
#include "runtime/host/recorder/recorder.hpp"
#include "runtime/host/session/signals.hpp"

namespace spile::recorder {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> quit_key_pressed = false;

Descriptor find_script(const std::string& name) {
  if (Descriptor script = connect_to(name)) return script;
  const std::vector<std::string> others = running_names();
  throw std::runtime_error(
      fmt::format("this user has no script named {} in the background{}", name,
                  others.empty() ? "" : fmt::format(", only {}", fmt::join(others, ", "))));
}

// A message is also shown.
Packet next_packet(const std::string& name, const Descriptor& script) {
  std::optional<Packet> packet = receive_packet(script);
  if (!packet) throw std::runtime_error(fmt::format("{} was killed", name));
  if (packet->tag == Tag::message) write_fully(STDERR_FILENO, packet->text);
  return std::move(*packet);
}

Packet ask_to_end(const std::string& name, const Descriptor& script, Tag request) {
  send_packet(script, request, protocol_version);
  for (;;)
    if (Packet packet = next_packet(name, script); packet.tag != Tag::message) return packet;
}

bool has_packet(const Descriptor& script) {
  host::sleep_at_most(100ms, {script.get()});
  pollfd watched{script.get(), POLLIN};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace

int attach(const std::string& name, const host::SessionOptions& options) {
  const Descriptor script = find_script(name);
  host::OutputFiles files(options.output_path, options.rotation);
  host::catch_signals();
  std::signal(SIGQUIT, [](int) { quit_key_pressed = true; });
  send_packet(script, Tag::attach, protocol_version);

  bool stopping = false, detaching = false;
  for (int failure = 0;;) {
    if (host::interrupted() && !std::exchange(stopping, true)) send_packet(script, Tag::stop);
    if ((quit_key_pressed || failure != 0) && !stopping && !std::exchange(detaching, true))
      send_packet(script, Tag::detach);
    const Packet packet = has_packet(script) ? next_packet(name, script) : Packet{Tag::output};
    if (packet.tag == Tag::refused) throw std::runtime_error(packet.text);
    if (packet.tag == Tag::output && failure == 0) failure = files.write(packet.text);
    if (packet.tag == Tag::live) fmt::print(stderr, "{}", how_to_reconnect(name));
    if (packet.tag != Tag::live && packet.tag != Tag::ended) continue;
    if (failure != 0 && failure != EPIPE) throw_errno("cannot write to " + files.name(), failure);
    return packet.tag == Tag::ended ? std::stoi(packet.text) : EXIT_SUCCESS;
  }
}

int remove(const std::string& name) {
  if (name == "*") {
    for (const std::string& each : running_names())
      if (const Descriptor script = connect_to(each)) ask_to_end(each, script, Tag::remove_if_unused);
    return EXIT_SUCCESS;
  }
  const Packet answer = ask_to_end(name, find_script(name), Tag::remove);
  if (answer.tag == Tag::refused) throw std::runtime_error(answer.text);
  return EXIT_SUCCESS;
}

}  // namespace spile::recorder
