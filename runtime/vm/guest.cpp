#include "runtime/vm/guest.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "platform/arch/arch.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "runtime/vm/boot_files.hpp"
#include "runtime/vm/protocol.h"
#include "runtime/vm/relay.hpp"
#include "runtime/vm/share.hpp"

namespace spile::vm {
namespace {

using End = Outcome::End;

// Nested KVM can hang a guest. One that has not come up by now is tried again under emulation.
constexpr int kvm_boot_seconds = 15;

// Otherwise a file of ours would take a closed stream's number, and be taken for that stream.
void open_closed_streams() {
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0) check(open("/dev/null", O_RDWR), "/dev/null");
}

std::vector<std::string> real_folders(const std::vector<std::string>& folders) {
  std::vector<std::string> real;
  for (const std::string& folder : folders) {
    std::string what = "cannot share '" + folder + "' with the guest";
    Descriptor opened(check(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), what));
    real.push_back(std::filesystem::read_symlink(path_of(opened)));
    for (std::string own : {"/proc/", "/sys/", "/dev/"})
      if ((real.back() + "/").starts_with(own)) throw std::runtime_error(what + ", which has its own " + own);
    if (real.back() == "/") throw std::runtime_error(what + ": name a folder below the root");
  }
  return real;
}

// Where /dev/kvm exists without the processor's support, it runs only specially built kernels.
bool kvm_looks_usable(const Arch& arch) {
  if (&arch != &Arch::of_this_machine() || access("/dev/kvm", R_OK | W_OK) != 0) return false;
  std::string processors = read_file("/proc/cpuinfo");
  return std::ranges::any_of(arch.guest.kvm_flags, [&](const char* flag) {
    return contains(processors, fmt::format(" {} ", flag));
  });
}

std::string kernel_command_line(const Options& options) {
  return std::string(arch_of(options.release).guest.kernel_arguments) +
         " loglevel=5 "
         // An oops stops the guest, and QEMU with it.
         "oops=panic panic=-1 "
         // A busy host must not look like a stuck CPU.
         "nosoftlockup "
         // The first process starts the other CPUs, once the kernel has done patching itself.
         "maxcpus=1 "
         // These only cost time in a machine that is about to be thrown away.
         "mitigations=off cryptomgr.notests lpj=10000000 " +
         options.kernel_arguments;
}

struct Machine {
  const Options& options;
  Descriptor initramfs;
  int output;
  Descriptor log = memory_file();  // the console, and what QEMU and virtiofsd have to say

  Outcome boot(bool use_kvm, Deadlines deadlines) const {
    check(ftruncate(log.get(), 0), "ftruncate");
    check(fcntl(log.get(), F_SETFL, O_APPEND), "fcntl");
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
    Descriptor port(ends[0]);
    Descriptor guest_port(ends[1]);
    Share share(options.writable, log.get());
    Descriptor files = share.take_connection();
    Process qemu({.command = qemu_command(use_kvm, files.get(), guest_port.get()),
                  .output = log.get(),
                  .inherited = {initramfs.get(), log.get(), files.get(), guest_port.get()}});
    guest_port.reset();  // so that the port closes when QEMU ends
    if (options.verbose)
      fmt::print(stderr, "Booting {} {}.\n", options.release, use_kvm ? "with KVM" : "under emulation");
    return relay(port.get(), output, deadlines);
  }

  std::vector<std::string> qemu_command(bool use_kvm, int files, int port) const {
    const Arch::Guest& facts = arch_of(options.release).guest;
    std::vector<std::string> command = {facts.qemu, "-nodefaults", "-no-user-config", "-no-reboot"};
    auto add = [&](const char* option, const std::string& value) {
      command.insert(command.end(), {option, value});
    };
    add("-machine", fmt::format("{},memory-backend=ram", facts.machine));
    add("-display", "none");
    bool parallel = options.parallel && !options.count_instructions;
    add("-accel", use_kvm ? "kvm" : parallel ? "tcg,thread=multi" : "tcg,thread=single");
    add("-cpu", use_kvm ? "host" : facts.emulated_cpu);
    add("-smp", std::to_string(options.count_instructions ? 1 : options.cpus));
    if (options.count_instructions) add("-icount", "shift=0,sleep=off");
    add("-m", std::to_string(options.memory_mib));
    add("-object", fmt::format("memory-backend-memfd,id=ram,size={}M,share=on", options.memory_mib));
    add("-chardev", "file,id=console,append=on,path=" + path_of(log));
    add("-serial", "chardev:console");
    add("-chardev", fmt::format("socket,id=files,fd={}", files));
    add("-device", "vhost-user-fs-pci,chardev=files,tag=" VM_SHARE_TAG);
    add("-chardev", fmt::format("socket,id=port,fd={}", port));
    add("-device", "virtio-serial-pci,max_ports=2");
    add("-device", "virtserialport,chardev=port");
    add("-kernel", kernel_image(options.release));
    add("-initrd", path_of(initramfs));
    add("-append", kernel_command_line(options));
    return command;
  }
};

int report(const Outcome& outcome, const Options& options, std::string log) {
  std::erase(log, '\r');
  if (outcome.kernel_fault || log.find("Kernel panic") != std::string::npos) {
    fmt::print(stderr, "{}ERROR: the guest's kernel reported a fault\n", log);
    return status_kernel_fault;
  }
  if (outcome.end == End::guest_stopped)
    throw std::runtime_error(
        fmt::format("the guest stopped before its command {}\n{}", outcome.started ? "ended" : "began", log));
  if (outcome.end == End::timed_out) {
    fmt::print(stderr, "{}ERROR: the guest was still running after {} s\n", log, options.timeout_seconds);
    return status_timed_out;
  }
  if (options.verbose) fmt::print(stderr, "{}", log);
  return outcome.status;
}

}  // namespace

int run(const Options& given, const std::vector<std::string>& command) {
  open_closed_streams();
  Options options = given;
  options.writable = real_folders(given.writable);
  std::string image = kernel_image(options.release);
  check(access(image.c_str(), R_OK), "cannot read " + image);
  Descriptor output_file;
  if (const std::string& path = options.stdout_path; !path.empty())
    output_file = Descriptor(
        check(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), "cannot write " + path));

  Machine machine = {options, memory_file(make_initramfs(options.release, options.writable, command)),
                     options.stdout_path.empty() ? STDOUT_FILENO : output_file.get()};
  bool use_kvm = !options.count_instructions && kvm_looks_usable(arch_of(options.release));
  Outcome outcome;
  if (use_kvm) outcome = machine.boot(true, {.start = kvm_boot_seconds, .finish = options.timeout_seconds});
  if (!use_kvm || (!outcome.started && outcome.end != End::interrupted))
    outcome = machine.boot(false, {.finish = options.timeout_seconds});
  return report(outcome, options, read_file(path_of(machine.log)));
}

}  // namespace spile::vm
