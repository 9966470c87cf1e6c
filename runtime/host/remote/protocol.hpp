// What `stap --remote` and `staprun --serve` say to each other, over the latter's standard streams.
//
//   staprun: the greeting and its version on a line, then the fields RELEASE and MACHINE
//   stap:    any number of "read" PATH, each answered by the file's contents, or by nothing
//            or "list" OPTION NAME, answered by what CgroupFiles::mapped() gives, with a NUL after each path
//            or "fetch" OPTION NAME PATH, answered by that file's real path in the cgroup, and its contents
//   stap:    "run" BUNDLE, a count on a line, and that many of staprun's arguments
//
// From then on staprun's output, messages and exit status are the script's, and stap sends single bytes.
// With --merge, staprun's output is a series of frames.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace spile::remote {

inline constexpr std::string_view greeting = "spile-remote ";
inline constexpr std::string_view protocol_version = "1";

// Stands for the bundle among the words.
inline constexpr std::string_view bundle_word = "<bundle>";

inline constexpr int status_link_failed = 255;  // as ssh has it

inline constexpr char heartbeat = '.';
inline constexpr char stop_request = 's';
inline constexpr char totals_request = 't';
inline constexpr std::chrono::seconds heartbeat_interval{5};
inline constexpr std::chrono::seconds longest_silence{60};

// A field is its length in decimal on a line, and then its bytes.
std::string field(std::string_view bytes);

// A frame is one of these bytes, and then a field.
enum class Frame : char {
  text = 'o',         // that the script printed
  totals = 't',       // what was counted since the last such frame
  last_totals = 'l',  // likewise, when counting has ended
  answer = 'a',       // the probes are live; or else, one request for the totals has been met
};
std::string frame(Frame kind, std::string_view bytes);
// Removes the first frame from `bytes` if it is whole. Throws std::runtime_error if it is no frame.
std::optional<std::pair<Frame, std::string>> take_frame(std::string& bytes);

// Reads no further than it must, as what follows is someone else's.
class FieldReader {
 public:
  // `read` fills a part of a buffer, and gives how much. It throws at the end of the input.
  explicit FieldReader(std::function<std::size_t(char*, std::size_t)> read) : read_(std::move(read)) {}

  // Each throws std::runtime_error for what is not of this protocol.
  std::string line();
  std::size_t number();
  std::string field();

 private:
  std::function<std::size_t(char*, std::size_t)> read_;
};

}  // namespace spile::remote
