// staprun: runs a bundle that `stap -p4` made.
#include <fcntl.h>
#include <fmt/core.h>
#include <getopt.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "runtime/abi/bundle_file.hpp"
#include "runtime/host/session/session.hpp"
#include "runtime/host/system/palette.hpp"

namespace {

constexpr const char* usage = R"(Usage: staprun [OPTION...] BUNDLE [NAME=VALUE...]
Runs a bundle that `stap -p4` made. NAME=VALUE sets one of the script's globals.

  -c CMD      start CMD once the probes are live, make it target(), and end when it ends
  -x PID      make PID target()
  -o FILE     write the output to FILE, whose name may hold strftime(3) conversions
  -N PID      have ns_pid() and its kin use the namespaces of PID
  --time-limit SECONDS  end after this time
  -b MB       size of the buffer for the kernel's output, from 1 to 4095
  -C WHEN     colour messages: never, always or auto
  -w          show no warnings
  -v          say how probes are attached, and where and how often each handler ran
  -V          show the version
  -h          show this help
)";

struct CommandLine {
  std::string bundle_path;
  spile::host::SessionOptions session;
};

template <typename Number>
Number number_option(std::string_view name, std::string_view text, Number least, Number most) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && number >= least && number <= most) return number;
  throw std::runtime_error(fmt::format("{} takes a number from {} to {}, not '{}'", name, least, most, text));
}

constexpr int time_limit_code = 256;
constexpr std::size_t largest_buffer_mib = 2048;  // that a ring buffer can have

std::chrono::nanoseconds seconds_option(std::string_view text) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
      std::chrono::duration<double>(number_option("--time-limit", text, 0.0, 1e9)));
}

std::string color_option(const std::string& when) {
  if (spile::host::Palette::is_choice(when)) return when;
  throw std::runtime_error(fmt::format("-C takes 'never', 'always' or 'auto', not '{}'", when));
}

// A word that is neither a path nor a file here names an installed bundle.
std::string find_bundle(const std::string& word) {
  if (word.find('/') != std::string::npos || access(word.c_str(), F_OK) == 0) return word;
  utsname system{};
  uname(&system);
  const std::string installed =
      fmt::format("/lib/modules/{}/systemtap/{}{}", system.release, word, word.ends_with(".ko") ? "" : ".ko");
  return access(installed.c_str(), F_OK) == 0 ? installed : word;
}

void apply_option(int letter, spile::host::SessionOptions& session) {
  switch (letter) {
    case 'c': session.command = optarg; break;
    case 'x': session.target_pid = number_option("-x", optarg, 0, INT_MAX); break;
    case 'o': session.output_path = optarg; break;
    case 'N': session.namespaces_pid = number_option("-N", optarg, 1, INT_MAX); break;
    case 'T':
    case time_limit_code: session.time_limit = seconds_option(optarg); break;
    case 'b':
      session.ring_bytes = std::min(number_option<std::size_t>("-b", optarg, 1, 4095), largest_buffer_mib)
                           << 20;
      break;
    case 'C': session.color = color_option(optarg); break;
    case 'R':         // several runs of one bundle never clash
    case 'u': break;  // every kernel that Spile supports has uprobes built in
    case 'M': throw std::runtime_error("-M is not supported: there is no interactive interface");
    case 'w': session.shows_warnings = false; break;
    case 'v': session.verbose = true; break;
    case 'V':
      fmt::print("Systemtap module loader/runner (version {}, Spile {})\n", SPILE_LANGUAGE_VERSION,
                 SPILE_VERSION);
      std::exit(0);
    case 'h': fmt::print("{}", usage); std::exit(0);
    default: std::fputs(usage, stderr); std::exit(1);
  }
}

CommandLine parse_command_line(int argc, char** argv) {
  constexpr std::array<option, 4> long_options = {
      {{"help", no_argument, nullptr, 'h'},
       {"version", no_argument, nullptr, 'V'},
       {"time-limit", required_argument, nullptr, time_limit_code},
       {}}};
  CommandLine line;
  for (int letter = 0;
       (letter = getopt_long(argc, argv, "c:x:o:T:b:N:C:M:RuwvVh", long_options.data(), nullptr)) != -1;)
    apply_option(letter, line.session);
  if (line.session.command && line.session.target_pid != 0)
    throw std::runtime_error("-c and -x both choose the target; give one of them");
  if (optind == argc) throw std::runtime_error("no bundle was named; see staprun --help");

  line.bundle_path = find_bundle(argv[optind]);
  for (int i = optind + 1; i < argc; i++) {
    const std::string_view word = argv[i];
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string_view::npos)
      throw std::runtime_error(fmt::format("expected NAME=VALUE after the bundle, not '{}'", word));
    line.session.assignments.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  return line;
}

// Otherwise a file that staprun opens could take the place of one, and receive the script's output.
void fill_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
}

}  // namespace

int main(int argc, char** argv) {
  CommandLine line;
  try {
    fill_closed_standard_streams();
    line = parse_command_line(argc, argv);
    // Scripts leave out the tracer's own system calls by the name that it has in SystemTap.
    prctl(PR_SET_NAME, "stapio");
    return spile::host::run_session(spile::abi::read_bundle(line.bundle_path), line.session);
  } catch (const std::exception& error) {
    std::fputs(
        spile::host::Palette(line.session.color).paint(fmt::format("ERROR: {}\n", error.what())).c_str(),
        stderr);
    return 1;
  }
}
