// The connection to staprun on one host.
#pragma once

#include <sys/types.h>

#include <array>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "platform/arch/arch.hpp"
#include "platform/base/process.hpp"
#include "platform/system/cgroups.hpp"
#include "runtime/host/files/output_files.hpp"
#include "runtime/host/remote/protocol.hpp"

namespace spile::remote {

// The command that reaches staprun at the URL of --remote. Throws std::runtime_error for a bad URL.
std::vector<std::string> command_for(const std::string& url, const std::string& local_staprun);

struct Destination {
  std::string url;
  std::vector<std::string> command;  // that reaches `staprun --serve` there
  std::optional<CgroupChoice> cgroup;
};

// Methods throw std::runtime_error, with the host's name, when the link fails.
class Link {
 public:
  // `prefix` goes before each line. With `whole_lines`, a part of a line waits for the rest.
  Link(Destination destination, std::string prefix, bool whole_lines);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  void await_greeting();
  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] const std::optional<CgroupChoice>& cgroup() const { return cgroup_; }
  [[nodiscard]] const std::string& release() const { return release_; }
  [[nodiscard]] const Arch& arch() const { return *arch_; }
  // A file that describes the host's kernel. Empty if it has none.
  const std::string& read_file(const std::string& path);
  // These two are about the files of the chosen cgroup. The second gives a real path and its contents, or
  // nothing.
  std::vector<std::string> mapped_files();
  std::pair<std::string, std::string> fetch(const std::string& path);

  void start(const std::string& bundle, const std::vector<std::string>& arguments, bool is_framed);
  // Sends one of the protocol's single bytes, without waiting. Any thread may call it.
  void signal(char byte) const;

  // One of these is readable whenever there is something for take_output() to do.
  [[nodiscard]] std::array<int, 3> poll_fds() const;
  // Shows the messages that have come, and gives the output.
  std::string take_output();
  // The frames other than text that take_output() has met.
  std::vector<std::pair<Frame, std::string>> take_frames() { return std::exchange(frames_, {}); }
  // Set once all has been taken.
  [[nodiscard]] std::optional<int> status() const { return status_; }

 private:
  struct Stream {
    Descriptor pipe;
    std::string waiting;
    std::optional<std::string> framed;  // the start of a frame, if the stream has frames
    bool at_line_start = true;
  };

  std::string take(Stream& stream, bool is_last);
  std::size_t read_answer(char* buffer, std::size_t size);
  void send(std::string_view bytes);
  [[noreturn]] void fail();

  std::string url_, prefix_, release_;
  const Arch* arch_ = nullptr;
  std::optional<CgroupChoice> cgroup_;
  bool whole_lines_;
  std::vector<std::pair<Frame, std::string>> frames_;
  std::optional<Process> child_;
  Descriptor process_, requests_;
  Stream output_, messages_;
  FieldReader answers_;
  std::map<std::string, std::string> files_;
  std::optional<int> status_;
};

// Finds the links that have news, at a cost that does not depend on how many are quiet.
class LinkWatcher {
 public:
  explicit LinkWatcher(std::list<Link>& links);

  [[nodiscard]] int descriptor() const { return watched_.get(); }
  // Waits up to this long, or for ever if it is negative. A signal ends the wait.
  std::vector<Link*> wait(std::chrono::milliseconds patience);

 private:
  Descriptor watched_;
};

}  // namespace spile::remote
