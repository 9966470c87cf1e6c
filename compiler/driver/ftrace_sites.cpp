#include "compiler/driver/ftrace_sites.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <set>

namespace spile::driver {
namespace {

class FtraceSites {
 public:
  explicit FtraceSites(debuginfo::Kernel& kernel) : kernel_(kernel) {}

  // False where that cannot be told, as when the kernel's symbols are not at hand.
  bool is_closed_to_bpf(const abi::Site& site, bool within_too = false) {
    const auto* code = std::get_if<abi::KernelCodeEvent>(&site.event);
    if (code == nullptr || code->address.module != "kernel" || (!code->at_entry && !within_too)) return false;
    if (code->address.base == code->symbol) return false;
    const std::vector<Symbol> copies = kernel_.image().find_symbols(code->symbol);
    if (copies.empty() || addresses().empty() || has_site(copies)) return false;
    // The kernel judges a part that the compiler has split off, such as NAME.part.0, by the whole.
    return !has_site(kernel_.image().find_symbols(code->symbol.substr(0, code->symbol.find('.'))));
  }

 private:
  bool has_site(const std::vector<Symbol>& functions) {
    return std::ranges::any_of(functions, [this](const Symbol& function) {
      // /proc/kallsyms gives no sizes, but a site is among the first instructions, and functions start
      // at least this far apart.
      constexpr std::uint64_t longest_preamble = 16;
      const auto next = std::ranges::lower_bound(addresses(), function.address);
      return next != addresses().end() && *next < function.address + longest_preamble;
    });
  }

  const std::vector<std::uint64_t>& addresses() {
    if (!addresses_) addresses_ = read_addresses();
    return *addresses_;
  }

  // The linker gathers the addresses of all sites between these two symbols.
  std::vector<std::uint64_t> read_addresses() {
    debuginfo::Binary& image = kernel_.image();
    const std::vector<Symbol> start = image.find_symbols("__start_mcount_loc");
    const std::vector<Symbol> stop = image.find_symbols("__stop_mcount_loc");
    if (start.empty() || stop.empty() || kernel_.config().contains("CONFIG_KPROBE_EVENTS_ON_NOTRACE") ||
        !kernel_.arch().kernel.probes_need_ftrace)
      return {};
    const std::string_view table =
        image.bytes_at(start[0].address).substr(0, stop[0].address - start[0].address);
    std::vector<std::uint64_t> found(table.size() / sizeof(std::uint64_t));
    if (!found.empty()) std::memcpy(found.data(), table.data(), found.size() * sizeof(std::uint64_t));
    if (!std::ranges::is_sorted(found)) std::ranges::sort(found);
    return found;
  }

  debuginfo::Kernel& kernel_;
  std::optional<std::vector<std::uint64_t>> addresses_;
};

// The patterns of `.function`, without their files. One with a wildcard equals no function's name.
std::set<std::string> function_patterns(const std::vector<syntax::Script>& scripts) {
  std::set<std::string> names;
  const auto add = [&](const std::vector<syntax::ProbePoint>& points) {
    for (const syntax::ProbePoint& point : points) {
      for (const syntax::PointComponent& component : point.components) {
        const std::string& pattern = component.argument.text;
        if (component.name == "function") names.insert(pattern.substr(0, pattern.find('@')));
      }
    }
  };
  for (const syntax::Script& script : scripts) {
    for (const syntax::Probe& probe : script.probes) add(probe.points);
    for (const syntax::Alias& alias : script.aliases) add(alias.points);
  }
  return names;
}

}  // namespace

std::optional<std::string> named_function_without_ftrace(const abi::Bundle& bundle,
                                                         const std::vector<syntax::Script>& scripts,
                                                         debuginfo::Kernel& kernel, bool within_too) {
  const std::set<std::string> named = function_patterns(scripts);
  FtraceSites ftrace(kernel);
  for (const abi::Site& site : bundle.sites) {
    if (named.contains(site.function) && ftrace.is_closed_to_bpf(site, within_too)) return site.function;
  }
  return std::nullopt;
}

void drop_functions_without_ftrace(abi::Bundle& bundle, debuginfo::Kernel& kernel) {
  FtraceSites ftrace(kernel);
  const auto is_closed = [&](const abi::Site& site) { return ftrace.is_closed_to_bpf(site); };
  if (!std::ranges::all_of(bundle.sites, is_closed)) std::erase_if(bundle.sites, is_closed);
}

}  // namespace spile::driver
