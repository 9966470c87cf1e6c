#include "runtime/host/module/loader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <chrono>
#include <cstring>
#include <optional>
#include <thread>

#include "platform/base/files.hpp"
#include "platform/bundle/module_name.hpp"
#include "platform/system/capabilities.hpp"
#include "runtime/host/attach/background.hpp"
#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {
namespace {

using namespace std::chrono_literals;

// A process that was forked holds the module's file for a moment, and a killed one until it has detached.
bool remove_module(const char* name, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (syscall(SYS_delete_module, name, O_NONBLOCK) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

// Removes the module that it is told of: when it goes, or from another process if this one is killed first.
class Remover {
 public:
  Remover()
      : name_(static_cast<char*>(
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
    if (name_ == MAP_FAILED) throw_errno("cannot share memory with the clean-up process");
    keeps_cleaner_waiting_ = run_when_closed({}, [name = name_] {
      if (name[0] != '\0') remove_module(name, 1h);
    });
  }
  Remover(const Remover&) = delete;
  Remover& operator=(const Remover&) = delete;

  ~Remover() {
    if (name_[0] != '\0' && remove_module(name_, 5s)) name_[0] = '\0';
    munmap(name_, size);
  }

  void answer_for(const std::string& name) { name_[name.copy(name_, size - 1)] = '\0'; }

 private:
  static constexpr std::size_t size = 64;
  char* name_;
  Descriptor keeps_cleaner_waiting_;
};

struct LoadedModule {
  Remover remover;
  std::optional<ModuleChannel> channel;
};

std::string needed_modules(const std::string& code) {
  const std::string field("\0depends=", sizeof "depends=");
  const std::size_t start = code.find(field);
  return start == std::string::npos ? "" : code.c_str() + start + field.size();
}

std::string explain_refusal(int error, const std::string& code) {
  const std::string sign = "build it with stap --sign-module, and a key that is enrolled with mokutil(1)";
  const std::string lockdown = read_file_or_empty("/sys/kernel/security/lockdown");
  if (error == ENOSYS)
    return "this kernel was built without modules (CONFIG_MODULES); use another, as stap --vm does";
  if (error == EKEYREJECTED || error == ENOKEY || error == EBADMSG)
    return "this kernel loads only modules signed by a key that it trusts; " + sign;
  if (error == ENOEXEC) return "it was built with the headers of another kernel; compile the script again";
  if (error == ENOENT && !needed_modules(code).empty())
    return "its embedded C uses other modules; load " + needed_modules(code) + " with modprobe(8)";
  if (error != EPERM) return fmt::format("{}; the kernel's log may say more", std::strerror(error));
  if (read_file_or_empty("/proc/sys/kernel/modules_disabled").starts_with('1'))
    return "kernel.modules_disabled is set, which only a reboot undoes";
  if (geteuid() == 0 && !lockdown.empty() && lockdown.find("[none]") == std::string::npos)
    return "the kernel is locked down, as Secure Boot does; " + sign;
  return "that takes root or CAP_SYS_MODULE, outside any container; or run it in a guest with stap --vm";
}

[[noreturn]] void refuse(int error, const abi::Bundle& bundle) {
  throw std::runtime_error("cannot load the script's kernel module: " +
                           explain_refusal(error, bundle.module.code));
}

// Gives an errno.
int insert(const abi::Bundle& bundle, const std::string& name, LoadedModule& module) {
  // Code that is built into the kernel has a folder here too, and then no module can have its name.
  if (name == "kernel" || access(("/sys/module/" + name).c_str(), F_OK) == 0) return EEXIST;
  const std::string code = abi::with_module_name(bundle.module.code, name);
  volatile int channel = -1;
  const std::string parameters = fmt::format("channel={}", reinterpret_cast<std::uintptr_t>(&channel));
  module.remover.answer_for(name);
  if (syscall(SYS_init_module, code.data(), code.size(), parameters.c_str()) != 0) {
    const int error = errno;
    module.remover.answer_for("");
    return error;
  }
  module.channel.emplace(Descriptor(channel));
  return 0;
}

}  // namespace

void require_right_to_load(const abi::Bundle& bundle) {
  if (!has_capability(CAP_SYS_MODULE)) refuse(EPERM, bundle);
}

std::shared_ptr<ModuleChannel> load_module(const abi::Bundle& bundle) {
  const auto module = std::make_shared<LoadedModule>();
  const std::string name = abi::module_name(bundle.name);
  int error = insert(bundle, name, *module);
  if (error == EEXIST && abi::is_signed_module(bundle.module.code))
    throw std::runtime_error(
        fmt::format("the kernel already has a module named {}; sign it under another name", name));
  if (error == EEXIST) error = insert(bundle, fmt::format("stap_{}_{:.32}", getpid(), name), *module);
  if (error != 0) refuse(error, bundle);
  return {module, &*module->channel};
}

}  // namespace spile::host
