// Only a container's runtime knows its name.
#include <nlohmann/json.hpp>

#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/system/cgroups.hpp"

namespace spile {
namespace {

struct Runtime {
  const char* program;
  const char* question;
  const char* place_of_pid;  // in the answer, as a JSON pointer
};

constexpr Runtime runtimes[] = {{"crun", "state", "/pid"},
                                {"runc", "state", "/pid"},
                                {"docker", "inspect", "/0/State/Pid"},
                                {"podman", "inspect", "/0/State/Pid"},
                                {"nerdctl", "inspect", "/0/State/Pid"}};

}  // namespace

int container_process(const std::string& name) {
  if (name.starts_with('-')) return 0;
  for (const Runtime& runtime : runtimes) {
    if (find_on_path(runtime.program).empty()) continue;
    const Descriptor answer = memory_file(), messages = memory_file();
    Process({.command = {runtime.program, runtime.question, name},
             .output = answer.get(),
             .errors = messages.get()})
        .wait();
    const auto state = nlohmann::json::parse(read_file(path_of(answer)), nullptr, false);
    const nlohmann::json::json_pointer place(runtime.place_of_pid);
    if (state.contains(place) && state[place].is_number_integer() && state[place] > 0) return state[place];
  }
  return 0;
}

}  // namespace spile
