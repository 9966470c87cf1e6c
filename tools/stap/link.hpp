// The connection to staprun on one host.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "platform/base/process.hpp"
#include "runtime/host/files/output_files.hpp"
#include "runtime/host/remote/protocol.hpp"

namespace spile::remote {

// The command that reaches staprun at the URL of --remote. Throws std::runtime_error for a bad URL.
std::vector<std::string> command_for(const std::string& url, const std::string& local_staprun);

// Methods throw std::runtime_error, with the host's name, when the link fails.
class Link {
 public:
  // `prefix` goes before each line. With `whole_lines`, a part of a line waits for the rest.
  Link(std::string url, const std::vector<std::string>& command, std::string prefix, bool whole_lines);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  void await_greeting();
  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] const std::string& release() const { return release_; }
  // A file that describes the host's kernel. Empty if it has none.
  const std::string& read_file(const std::string& path);

  void start(const std::string& bundle, const std::vector<std::string>& arguments);
  // Sends one of the protocol's single bytes, without waiting. Any thread may call it.
  void signal(char byte) const;

  // One of these is readable whenever there is something for take_output() to do.
  [[nodiscard]] std::array<int, 3> poll_fds() const;
  // Shows the messages that have come, and gives the output.
  std::string take_output();
  // Set once all has been taken.
  [[nodiscard]] std::optional<int> status() const { return status_; }

 private:
  struct Stream {
    Descriptor pipe;
    std::string waiting;
    bool at_line_start = true;
  };

  std::string take(Stream& stream, bool is_last);
  std::size_t read_answer(char* buffer, std::size_t size);
  void send(std::string_view bytes);
  [[noreturn]] void fail();

  std::string url_, prefix_, release_;
  bool whole_lines_;
  std::optional<Process> child_;
  Descriptor process_, requests_;
  Stream output_, messages_;
  FieldReader answers_;
  std::map<std::string, std::string> files_;
  std::optional<int> status_;
};

}  // namespace spile::remote
