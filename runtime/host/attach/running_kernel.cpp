#include "runtime/host/attach/running_kernel.hpp"

#include <bpf/btf.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <unordered_map>

#include "platform/base/descriptor.hpp"
#include "platform/base/files.hpp"

namespace spile::host {
namespace {

// Reads /proc/kallsyms only as far as it must: the kernel is slow to print it, and _stext comes early.
class SymbolTable {
 public:
  std::vector<std::uint64_t> find(const std::string& module, const std::string& name) {
    const std::string key = module == "kernel" ? name : fmt::format("{}\t[{}]", name, module);
    const bool is_unique = key == "_stext";
    for (std::string line; !(is_unique && addresses_.contains(key)) && std::getline(file_, line);) {
      constexpr std::size_t name_column = 19;  // after "ffffffff81000000 T "
      const std::uint64_t address = std::strtoull(line.c_str(), nullptr, 16);
      if (line.size() > name_column) addresses_.emplace(line.substr(name_column), address);
    }
    std::vector<std::uint64_t> found;
    for (auto [entry, end] = addresses_.equal_range(key); entry != end; ++entry)
      if (entry->second != 0) found.push_back(entry->second);
    return found;
  }

 private:
  std::ifstream file_{"/proc/kallsyms"};
  std::unordered_multimap<std::string, std::uint64_t> addresses_;
};

// `wanted` may be a path such as "a.b". Members that have no name are looked into.
std::optional<std::uint32_t> offset_within(const btf* types, std::uint32_t id, std::string_view wanted) {
  const btf_type* type = btf__type_by_id(types, btf__resolve_type(types, id));
  for (std::uint32_t i = 0; type != nullptr && btf_is_composite(type) && i < btf_vlen(type); ++i) {
    const std::string_view name = btf__name_by_offset(types, btf_members(type)[i].name_off);
    const std::uint32_t offset = btf_member_bit_offset(type, i) / 8;
    if (name == wanted) return offset;
    if (!name.empty() && name != wanted.substr(0, wanted.find('.'))) continue;
    const std::string_view rest = wanted.substr(name.empty() ? 0 : name.size() + 1);
    if (const auto inner = offset_within(types, btf_members(type)[i].type, rest)) return offset + *inner;
  }
  return std::nullopt;
}

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

std::string build_id_in_notes(std::string_view notes) {
  const auto padded = [](std::size_t size) { return (size + 3) & ~std::size_t{3}; };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr header;
    std::memcpy(&header, notes.data(), sizeof header);
    const std::size_t content = sizeof header + padded(header.n_namesz);
    if (content + header.n_descsz > notes.size()) break;
    if (header.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof header).starts_with(ELF_NOTE_GNU)) {
      std::string hex;
      for (const char byte : notes.substr(content, header.n_descsz))
        hex += fmt::format("{:02x}", static_cast<std::uint8_t>(byte));
      return hex;
    }
    notes.remove_prefix(std::min(notes.size(), content + padded(header.n_descsz)));
  }
  return "";
}

std::string module_build_id(const std::string& module) {
  return build_id_in_notes(read_file_or_empty("/sys/module/" + module + "/notes/.note.gnu.build-id"));
}

static const std::string& running_build_id() {
  static const std::string id = build_id_in_notes(read_file_or_empty("/sys/kernel/notes"));
  return id;
}

bool runs_kernel_build(const std::string& build_id) {
  return !build_id.empty() && build_id == running_build_id();
}

bool is_loaded(const std::string& module) {
  return module == "kernel" || access(("/sys/module/" + module + "/initstate").c_str(), F_OK) == 0;
}

std::vector<int> online_cpus() {
  std::istringstream list(read_file_or_empty("/sys/devices/system/cpu/online"));
  std::vector<int> cpus;
  for (std::string range; std::getline(list, range, ',');) {
    const int last = std::stoi(range.substr(range.find('-') + 1));
    for (int cpu = std::stoi(range); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  if (cpus.empty()) throw std::runtime_error("cannot list the CPUs: /sys is not mounted");
  return cpus;
}

bool is_fully_preemptible() {
  const auto holds = [](const std::string& text, const char* part) { return text.find(part) != text.npos; };
  const utsname names = system_names();
  if (!holds(names.version, "PREEMPT_DYNAMIC")) return holds(names.version, "PREEMPT");
  if (const std::string mode = read_file_or_empty("/sys/kernel/debug/sched/preempt"); !mode.empty())
    return !holds(mode, "(none)") && !holds(mode, "(voluntary)");
  if (const std::string boot = read_file_or_empty("/proc/cmdline"); holds(boot, "preempt="))
    return !holds(boot, "preempt=none") && !holds(boot, "preempt=voluntary");
  // When in doubt, take the way that loses nothing.
  const std::string config = read_file_or_empty(std::string("/boot/config-") + names.release);
  return !holds(config, "\nCONFIG_PREEMPT_NONE=y") && !holds(config, "\nCONFIG_PREEMPT_VOLUNTARY=y");
}

std::vector<std::uint64_t> run_time_addresses(const ir::Address& address) {
  static SymbolTable symbols;
  std::vector<std::uint64_t> bases;
  if (address.base.empty()) {
    bases.push_back(0);
  } else if (address.module == "kernel") {
    bases = symbols.find(address.module, address.base);
  } else if (is_loaded(address.module)) {
    const std::string section =
        read_file_or_empty(fmt::format("/sys/module/{}/sections/{}", address.module, address.base));
    if (section.empty()) bases = symbols.find(address.module, address.base);
    if (const std::uint64_t start = std::strtoull(section.c_str(), nullptr, 16)) bases.push_back(start);
  }
  for (std::uint64_t& base : bases) base += address.offset;
  return bases;
}

std::uint64_t relocate(const ir::Address& address) {
  const std::vector<std::uint64_t> found = run_time_addresses(address);
  if (!found.empty()) return found.front();
  if (!is_loaded(address.module)) return 0;
  throw std::runtime_error(fmt::format("cannot find {} of {} in /proc/kallsyms; is kernel.kptr_restrict 2?",
                                       address.base, address.module));
}

std::uint32_t task_name_offset(const abi::Bundle& bundle) {
  if (bundle.task_name_offset != 0 && runs_kernel_build(bundle.kernel_build_id))
    return bundle.task_name_offset;
  static const std::uint32_t offset =
      access("/sys/kernel/btf/vmlinux", R_OK) == 0 ? KernelTypes().offset_of("task_struct", "comm") : 0;
  return offset;
}

void check_running_kernel(const abi::Bundle& bundle) {
  if (const std::string machine = system_names().machine; bundle.machine != machine) {
    throw std::runtime_error(
        fmt::format("{} was built for {}, but this machine is {}", bundle.name, bundle.machine, machine));
  }
  const std::string release = system_names().release;
  if (!bundle.kernel_release.empty() && bundle.kernel_release != release) {
    throw std::runtime_error(fmt::format("{} was built for kernel {}, but {} is running", bundle.name,
                                         bundle.kernel_release, release));
  }
  if (bundle.kernel_build_id.empty()) return;
  const std::string& running = running_build_id();
  if (!running.empty() && running != bundle.kernel_build_id) {
    throw std::runtime_error(
        fmt::format("{} was built for a kernel with build id {}, but the running one has {}", bundle.name,
                    bundle.kernel_build_id, running));
  }
}

btf* KernelTypes::types() {
  static std::weak_ptr<btf> in_use;
  if (!types_) types_ = in_use.lock();
  if (!types_) in_use = types_ = {btf__parse_raw("/sys/kernel/btf/vmlinux"), btf__free};
  return types_.get();
}

std::uint32_t KernelTypes::find(const std::string& name, std::uint32_t kind) {
  return types() ? std::max(0, btf__find_by_name_kind(types(), name.c_str(), kind)) : 0;
}

std::uint32_t KernelTypes::function(const std::string& name) { return find(name, BTF_KIND_FUNC); }

std::uint32_t KernelTypes::variable(const std::string& name) { return find(name, BTF_KIND_VAR); }

std::uint32_t KernelTypes::tracepoint(const std::string& name) {
  return find("btf_trace_" + name, BTF_KIND_TYPEDEF);
}

std::unordered_set<std::string_view> KernelTypes::functions_starting(std::string_view prefix) {
  std::unordered_set<std::string_view> names;
  const btf* all = types();
  for (std::uint32_t id = 1, end = all ? btf__type_cnt(all) : 0; id < end; ++id) {
    const btf_type* type = btf__type_by_id(all, id);
    if (!btf_is_func(type)) continue;
    const std::string_view name = btf__name_by_offset(all, type->name_off);
    if (name.starts_with(prefix)) names.insert(name);
  }
  return names;
}

std::optional<std::uint32_t> KernelTypes::find_member(const std::string& structure, std::string_view member) {
  const std::uint32_t id = find(structure, BTF_KIND_STRUCT);
  return id == 0 ? std::nullopt : offset_within(types(), id, member);
}

std::uint32_t KernelTypes::offset_in_module(const std::string& module, const std::string& structure,
                                            std::string_view member) {
  const std::string path = "/sys/kernel/btf/" + module;
  KernelTypes with_module;
  if (btf* own = types() ? btf__parse_raw_split(path.c_str(), types()) : nullptr)
    with_module.types_ = {own, btf__free};
  return with_module.offset_of(structure, member);
}

std::uint32_t KernelTypes::size_of(const std::string& structure) {
  const std::uint32_t id = find(structure, BTF_KIND_STRUCT);
  return id == 0 ? 0 : btf__type_by_id(types(), id)->size;
}

std::uint32_t KernelTypes::offset_of(const std::string& structure, std::string_view member) {
  if (const auto offset = find_member(structure, member)) return *offset;
  throw std::runtime_error(fmt::format("the kernel's BTF does not describe {}.{}", structure, member));
}

}  // namespace spile::host
