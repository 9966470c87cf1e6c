// How a background script is found by name, and what it and its visitors say to each other.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile::recorder {

// A script can outlive an upgrade of staprun, so a visitor's first packet carries this as its text.
inline constexpr std::string_view protocol_version = "1";
inline constexpr std::size_t most_packet_text = 32 << 10;

// The first byte of a packet.
enum class Tag : char {
  // From a visitor.
  attach = 'A',
  remove = 'D',
  remove_if_unused = 'U',
  stop = 'S',
  detach = 'Q',
  // From the script.
  output = 'o',
  message = 'e',
  live = 'l',
  refused = 'r',  // with the reason
  ended = 'x',    // with the exit status
};

struct Packet {
  Tag tag;
  std::string text;
};

// False if the peer has gone, or with MSG_DONTWAIT among the flags, if it has no room.
bool send_packet(const Descriptor& socket, Tag tag, std::string_view text = {}, int flags = 0);
// Waits for a packet. Empty if the peer has gone.
std::optional<Packet> receive_packet(const Descriptor& socket);

// Holds a script's name for as long as it lives. Throws std::runtime_error if the name is taken.
class Listener {
 public:
  explicit Listener(const std::string& name);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  std::string file_name_;
  Descriptor folder_, socket_;
};

// Not open if no such script runs.
Descriptor connect_to(const std::string& name);
std::vector<std::string> running_names();
std::string how_to_reconnect(const std::string& name);

}  // namespace spile::recorder
