// stap-vm: runs any command in the kind of guest that `stap --vm` uses.
#include <fmt/core.h>
#include <getopt.h>

#include <charconv>
#include <stdexcept>

#include "runtime/vm/guest.hpp"

namespace {

constexpr int status_own_failure = 125;

constexpr const char* usage = R"(Usage: stap-vm [OPTION]... [--] COMMAND [ARGUMENT]...
Runs COMMAND as root in a throw-away QEMU guest that sees this machine's files.

  -k, --kernel SERIES    the kernel to run, such as 6.1, from /boot or stap-kernel's cache
  -w, --writable FOLDER  let the guest's writes in FOLDER reach this machine (may be repeated)
      --cpus N           the number of CPUs (2)
      --parallel         emulate them at the same time, not in turns (may cause a false oops)
      --memory MIB       the size of memory (2048)
      --icount           use one CPU, on which a nanosecond is an instruction
      --append TEXT      add TEXT to the kernel's command line
      --timeout SECONDS  stop the guest after this long
      --release          print the kernel's release, and run nothing
  -v, --verbose          say how the guest runs, and show its console
  -h, --help             show this text

The exit status is COMMAND's; or 99 after a kernel oops, warning or panic; 124 after a time-out;
125 if the guest could not be run.
)";

int positive_number(const char* option, const std::string& text) {
  int number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number <= 0)
    throw std::runtime_error(fmt::format("{} needs a positive number, not '{}'", option, text));
  return number;
}

int run(int argc, char** argv) {
  const option long_options[] = {
      {"kernel", required_argument, nullptr, 'k'}, {"writable", required_argument, nullptr, 'w'},
      {"cpus", required_argument, nullptr, 'c'},   {"parallel", no_argument, nullptr, 'p'},
      {"memory", required_argument, nullptr, 'm'}, {"icount", no_argument, nullptr, 'i'},
      {"append", required_argument, nullptr, 'a'}, {"timeout", required_argument, nullptr, 't'},
      {"release", no_argument, nullptr, 'r'},      {"verbose", no_argument, nullptr, 'v'},
      {"help", no_argument, nullptr, 'h'},         {},
  };
  spile::vm::Options options;
  std::string series;
  bool print_release = false;
  for (int letter; (letter = getopt_long(argc, argv, "+k:w:vh", long_options, nullptr)) != -1;) {
    switch (letter) {
      case 'k': series = optarg; break;
      case 'w': options.writable.emplace_back(optarg); break;
      case 'c': options.cpus = positive_number("--cpus", optarg); break;
      case 'p': options.parallel = true; break;
      case 'm': options.memory_mib = positive_number("--memory", optarg); break;
      case 'i': options.count_instructions = true; break;
      case 'a': options.kernel_arguments += fmt::format(" {}", optarg); break;
      case 't': options.timeout_seconds = positive_number("--timeout", optarg); break;
      case 'r': print_release = true; break;
      case 'v': options.verbose = true; break;
      case 'h': fmt::print("{}", usage); return 0;
      default: return status_own_failure;
    }
  }
  options.release = spile::vm::resolve_release(series);
  if (print_release) {
    fmt::print("{}\n", options.release);
    return 0;
  }
  if (optind == argc) throw std::runtime_error("no command to run; see stap-vm --help");
  return spile::vm::run(options, {argv + optind, argv + argc});
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ERROR: {}\n", error.what());
    return status_own_failure;
  }
}
