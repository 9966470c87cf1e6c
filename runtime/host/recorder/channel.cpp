#include "runtime/host/recorder/channel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "platform/system/processes.hpp"

namespace spile::recorder {
namespace {

constexpr const char* suffix = ".socket";

std::string folder_path() {
  const char* chosen = std::getenv("SPILE_RUN_DIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return geteuid() == 0 ? "/run/spile" : fmt::format("/tmp/spile-{}", geteuid());
}

// Whoever can enter the folder can read a script's output and end it.
Descriptor open_private_folder() {
  const std::string path = folder_path();
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("cannot make " + path);
  Descriptor folder(
      check(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), "cannot open " + path));
  struct stat status{};
  check(fstat(folder.get(), &status), "cannot examine " + path);
  if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    throw std::runtime_error(path + " is not a folder that only this user can enter");
  return folder;
}

// By way of the descriptor, as an address has no room for a long path.
sockaddr_un address_of(const Descriptor& folder, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string path = fmt::format("/proc/self/fd/{}/{}{}", folder.get(), name, suffix);
  if (name.empty() || name.find('/') != std::string::npos || path.size() >= sizeof address.sun_path)
    throw std::runtime_error(fmt::format("'{}' cannot name a script in the background; use stap -m", name));
  path.copy(address.sun_path, path.size());
  return address;
}

Descriptor new_socket() {
  return Descriptor(check(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "cannot make a socket"));
}

// A script that was killed goes on listening while the kernel removes its probes, so this waits for that.
Descriptor connect_at(const sockaddr_un& address) {
  Descriptor peer = new_socket();
  if (connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
  ucred listener{};
  socklen_t size = sizeof listener;
  check(getsockopt(peer.get(), SOL_SOCKET, SO_PEERCRED, &listener, &size),
        "cannot identify a script's process");
  pollfd hang_up{peer.get()};
  const int patience_ms = is_being_killed(listener.pid) ? -1 : 0;
  return TEMP_FAILURE_RETRY(poll(&hang_up, 1, patience_ms)) == 0 ? std::move(peer) : Descriptor();
}

}  // namespace

bool send_packet(const Descriptor& socket, Tag tag, std::string_view text, int flags) {
  const std::string bytes = static_cast<char>(tag) + std::string(text);
  return TEMP_FAILURE_RETRY(send(socket.get(), bytes.data(), bytes.size(), flags | MSG_NOSIGNAL)) > 0;
}

std::optional<Packet> receive_packet(const Descriptor& socket) {
  std::string bytes(most_packet_text + 1, '\0');
  ssize_t size = 0;
  // A peer that left packets unread is reported once, ahead of those that it sent.
  do {
    size = recv(socket.get(), bytes.data(), bytes.size(), 0);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size <= 0) return std::nullopt;
  return Packet{static_cast<Tag>(bytes[0]), bytes.substr(1, size - 1)};
}

Listener::Listener(const std::string& name)
    : file_name_(name + suffix), folder_(open_private_folder()), socket_(new_socket()) {
  const sockaddr_un address = address_of(folder_, name);
  check(flock(folder_.get(), LOCK_EX), "cannot lock " + folder_path());
  if (connect_at(address)) {
    throw std::runtime_error(
        fmt::format("a script named {0} is already in the background; 'staprun -d {0}' ends it", name));
  }
  unlinkat(folder_.get(), file_name_.c_str(), 0);  // that of a script that was killed
  const std::string action = "cannot listen in " + folder_path();
  check(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), action);
  check(listen(socket_.get(), SOMAXCONN), action);
  flock(folder_.get(), LOCK_UN);
}

Listener::~Listener() { unlinkat(folder_.get(), file_name_.c_str(), 0); }

Descriptor connect_to(const std::string& name) {
  const Descriptor folder = open_private_folder();
  return connect_at(address_of(folder, name));
}

std::vector<std::string> running_names() {
  std::vector<std::string> names;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder_path(), no_folder))
    if (entry.path().extension() == suffix && connect_to(entry.path().stem()))
      names.push_back(entry.path().stem());
  std::sort(names.begin(), names.end());
  return names;
}

// Wrappers written for SystemTap take the name from the second line.
std::string how_to_reconnect(const std::string& name) {
  return fmt::format("Disconnecting from the script, which goes on.\nTo reconnect, type \"staprun -A {}\"\n",
                     name);
}

}  // namespace spile::recorder
