#include "runtime/host/attach/running_processes.hpp"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <set>
#include <sstream>
#include <thread>

#include "platform/base/files.hpp"
#include "platform/system/processes.hpp"

namespace spile::host {
namespace {

namespace fs = std::filesystem;

void list_threads(int pid, std::vector<int>& threads) {
  std::error_code gone;
  for (const auto& task : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid), gone)) {
    threads.push_back(std::stoi(task.path().filename()));
    std::istringstream children(read_file_or_empty(task.path() / "children"));
    for (int child = 0; children >> child;)
      if (child != getpid()) list_threads(child, threads);
  }
}

// In a pid namespace that has no /proc of its own, the numbers there are not ours.
bool proc_matches_namespace() {
  std::error_code unmounted;
  return std::filesystem::read_symlink("/proc/self", unmounted) == std::to_string(getpid());
}

bool runs(int pid, const fs::path& program) {
  std::error_code gone;
  return fs::equivalent("/proc/" + std::to_string(pid) + "/exe", program, gone);
}

void add_chosen(const abi::ProcessChoice& choice, int target, std::set<int>& pids) {
  if (choice.pid != 0) {
    pids.insert(static_cast<int>(choice.pid));
  } else if (target != 0 || !choice.path.empty()) {
    // A -c command that waits to exec is still staprun.
    for (const int pid : target != 0 ? threads_in_tree(target) : all_processes())
      if (choice.path.empty() ? !runs(pid, "/proc/self/exe") : runs(pid, choice.path)) pids.insert(pid);
  }
}

// Interrupting a process through ptrace(2) sends it no signal, and makes it pass get_signal().
// This is for a thread of its own, whose end lets the process go on with any signal that it had stopped for.
void interrupt(int pid) {
  constexpr int most_waits = 5000;  // it may be in an uninterruptible sleep
  constexpr useconds_t pause = 1000;
  if (ptrace(PTRACE_SEIZE, pid, nullptr, nullptr) != 0 ||
      ptrace(PTRACE_INTERRUPT, pid, nullptr, nullptr) != 0)
    return;
  for (int waits = 0; waits < most_waits; ++waits) {
    siginfo_t stop{};
    if (waitid(P_PID, pid, &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || stop.si_pid != 0)
      return;
    usleep(pause);
  }
}

}  // namespace

std::vector<int> threads_in_tree(int pid) {
  std::vector<int> threads;
  if (proc_matches_namespace()) list_threads(pid, threads);
  if (threads.empty()) threads.push_back(pid);
  return threads;
}

std::function<void()> interrupter_of(const std::vector<abi::ProcessChoice>& choices, int target) {
  std::set<int> pids;
  for (const abi::ProcessChoice& choice : choices) add_chosen(choice, target, pids);
  std::erase_if(pids, [](int pid) { return tgkill(pid, pid, 0) != 0; });  // leaves main threads
  if (pids.empty()) return {};
  return [pids, worker = std::make_shared<std::jthread>()] {
    if (worker->joinable()) return;
    *worker = std::jthread([pids](const std::stop_token& stop) {
      for (const int pid : pids)
        if (!stop.stop_requested()) std::thread(interrupt, pid).join();
    });
  };
}

}  // namespace spile::host
