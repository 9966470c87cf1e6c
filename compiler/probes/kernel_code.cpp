// kernel.function, kernel.statement, module(...), kprobe.* and lsm.*.
#include "compiler/probes/kernel_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "compiler/probes/blocklist.hpp"
#include "compiler/probes/code.hpp"
#include "platform/arch/machine_code.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

using debuginfo::Binary;

constexpr std::int64_t most_active = 4096;  // the kernel's limit
constexpr std::string_view hook_prefix = "bpf_lsm_";

bool fits_register(const debuginfo::CType& type) {
  using Kind = debuginfo::CType::Kind;
  const debuginfo::CType& plain = type.stripped();
  return plain.is_pointer() ||
         ((plain.kind == Kind::integer || plain.kind == Kind::enumeration) && plain.size() <= 8);
}

// fentry goes by name and trusts the prototype, so both must be beyond doubt. It would also keep a module
// from unloading, so modules get kprobes.
void note_prototype(Binary& binary, abi::KernelCodeEvent& event) {
  if (binary.kind() != Binary::Kind::kernel || binary.find_symbols(event.symbol).size() > 1) return;
  const std::optional<debuginfo::Prototype> prototype = binary.prototype(event.symbol);
  if (!prototype || prototype->is_variadic || prototype->parameters.size() > ir::argument_registers.size())
    return;
  for (const auto& parameter : prototype->parameters)
    if (!fits_register(*parameter.type)) return;
  const debuginfo::CType* result = prototype->result;
  event.returns_value = result && result->stripped().kind != debuginfo::CType::Kind::nothing;
  if (event.returns_value && !fits_register(*result)) return;
  event.btf_id = prototype->btf_id;
  event.argument_count = static_cast<std::uint8_t>(prototype->parameters.size());
}

// A module's sites are attached by name, so that they outlast a reload. A name that several of its
// functions share would not do, so then the offset counts from an earlier function.
void name_uniquely(Binary& module, debuginfo::Address address, abi::KernelCodeEvent& event) {
  if (module.find_symbols(event.symbol).size() == 1) return;
  for (std::int64_t back = 1; back <= event.address.offset; ++back) {
    const std::optional<Symbol> earlier = module.symbol_at(address - back);
    if (!earlier) continue;
    back = static_cast<std::int64_t>(address - earlier->address);
    if (module.find_symbols(earlier->name).size() != 1) continue;
    event.symbol = earlier->name;
    event.symbol_offset = back;
    return;
  }
}

std::uint8_t offset_past_ftrace(Binary& image, debuginfo::Address entry) {
  const std::optional<Symbol> symbol = image.symbol_at(entry);
  if (!symbol || symbol->address != entry) return 0;
  return machine_code(image.arch()).offset_past_ftrace(image.bytes_at(entry).substr(0, symbol->size));
}

class EventMaker {
 public:
  EventMaker(const Request& request, Binary& binary)
      : binary_(binary),
        blocklist_(binary, request.options.guru),
        max_active_(std::clamp<std::int64_t>(request.number_or("maxactive", 0), 0, most_active)) {
    if (request.number_or("maxactive", 0) < 0) fail("maxactive must not be negative");
    if (binary.kind() == Binary::Kind::module) build_id_ = binary.build_id();
  }

  abi::Event operator()(const CodePlace& place) const {
    abi::KernelCodeEvent event{.module_build_id = build_id_,
                               .symbol = std::string(place.function.symbol),
                               .at_entry = place.is_call(),
                               .on_return = place.on_return,
                               .max_active = max_active_};
    if (place.address == 0) {
      event.address = {binary_.name(), event.symbol, 0};
    } else {
      locate(place, event);
    }
    blocklist_.check(event.symbol, place.address);
    if (binary_.kind() == Binary::Kind::module && place.address != 0)
      name_uniquely(binary_, place.address, event);
    if (event.at_entry && !place.function.is_clone && !place.one_of_many) note_prototype(binary_, event);
    if (event.at_entry && !place.on_return && place.one_of_many && place.address != 0 &&
        binary_.kind() == Binary::Kind::kernel)
      event.past_ftrace = offset_past_ftrace(binary_, place.address);
    return event;
  }

 private:
  void locate(const CodePlace& place, abi::KernelCodeEvent& event) const {
    const std::optional<ir::Address> address = binary_.relocatable(place.address);
    const std::optional<Symbol> holder = binary_.symbol_at(place.address);
    if (!address || !holder) fail(fmt::format("the linker left out this copy of {}", place.function.name));
    event.address = *address;
    if (event.at_entry && !event.symbol.empty()) return;
    event.symbol = holder->name;
    event.symbol_offset = place.address - holder->address;
  }

  Binary& binary_;
  Blocklist blocklist_;
  std::uint32_t max_active_;
  std::string build_id_;
};

void resolve_source_level(const Request& request) {
  std::vector<CodeOwner> owners;
  for (Binary* binary : find_kernel_binaries(request)) {
    Component prefix = request.point.front();
    if (const std::string* name = request.text("module"); name && name->find('/') == std::string::npos)
      prefix.argument = binary->name();
    owners.push_back({*binary, {prefix}, EventMaker(request, *binary)});
  }
  resolve_code(request, owners);
}

void resolve_absolute(const Request& request) {
  if (!request.options.guru) fail("absolute addresses need guru mode (-g)");
  request.add(abi::KernelCodeEvent{{"kernel", "", *request.number("statement")}}).site.module = "kernel";
}

std::vector<debuginfo::Function> find_by_symbol(Binary& binary, const std::string& pattern) {
  std::vector<debuginfo::Function> found;
  if (binary.symbols().empty()) {
    for (const std::string_view name : binary.btf_functions(pattern))
      found.push_back({.name = name, .symbol = name});
    return found;
  }
  const bool is_wild = has_wildcard(pattern);
  const std::vector<Symbol> named = is_wild ? std::vector<Symbol>() : binary.find_symbols(pattern);
  std::set<debuginfo::Address> seen;
  for (const Symbol& symbol : is_wild ? binary.symbols() : named) {
    if (symbol.kind != Symbol::Kind::function || !matches(pattern, symbol.name)) continue;
    const bool is_no_entry =
        symbol.name.starts_with("__pfx_") || symbol.name.find(".cold") != symbol.name.npos;
    if ((is_wild && is_no_entry) || !seen.insert(symbol.address).second) continue;
    found.push_back({.name = symbol.name, .symbol = symbol.name, .entry = symbol.address});
  }
  std::sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  return found;
}

void allow_entry_values(Match& match, bool on_return) {
  match.is_return = on_return;
  match.make_entry = [entry = match]() mutable {
    entry.is_return = std::get<abi::KernelCodeEvent>(entry.site.event).on_return = false;
    return entry;
  };
}

// A module's sites are attached by name when it loads, so its file need not have been built yet.
void add_in_future_module(const Request& request, const std::filesystem::path& file,
                          const std::string& function) {
  std::string module = file.filename().native().substr(0, file.filename().native().find('.'));
  std::ranges::replace(module, '-', '_');
  request.result.warnings.push_back(fmt::format(
      "{} does not exist, so nothing checks that it has a function \"{}\"", file.native(), function));
  const bool on_return = request.has("return");
  Match& match = request.add(abi::KernelCodeEvent{
      .address = {module, function, 0}, .symbol = function, .at_entry = true, .on_return = on_return});
  match.site.function = function;
  match.site.module = module;
  allow_entry_values(match, on_return);
}

void resolve_kprobe(const Request& request) {
  const std::string& pattern = *request.text("function");
  const std::string* module = request.text("module");
  const bool is_one_file = module && module->starts_with('/') && !has_wildcard(*module + pattern);
  if (is_one_file && !std::filesystem::exists(request.options.sysroot + *module) &&
      !std::filesystem::exists(*module))
    return add_in_future_module(request, *module, pattern);
  const std::vector<Binary*> binaries = find_kernel_binaries(request);
  const std::size_t before = request.result.matches.size();
  for (Binary* binary : binaries) {
    for (Match& match : match_symbols(request, *binary, pattern, request.has("return"))) {
      const Point point = with_argument(request.point, "module", binary->name());
      match.site.point = to_string(with_argument(point, "function", match.site.function));
      request.result.matches.push_back(std::move(match));
    }
  }
  if (request.result.matches.size() > before) return;
  const std::string message = fmt::format("no function symbol \"{}\"", pattern);
  const auto explain = [message, pattern, binary = binaries[0]] {
    return Failure{message, similar(pattern, binary->btf_functions("*"))};
  };
  throw Unresolved{{.message = message, .explain = explain}};
}

// The BPF security module calls an empty function for each hook. Probing that one observes the hook, and
// unlike a program of the LSM type it cannot change the verdict by accident.
void resolve_security_hook(const Request& request) {
  Binary& image = request.catalog.kernel().image();
  const std::string& wanted = request.point[1].name;
  std::vector<std::string_view> hooks;
  bool found = false;
  for (const std::string_view function : image.btf_functions(std::string(hook_prefix) + "*")) {
    const std::string hook(hooks.emplace_back(function.substr(hook_prefix.size())));
    if (!matches(wanted, hook)) continue;
    for (Match& match : match_symbols(request, image, std::string(function), false)) {
      debuginfo::Function entry{.name = function, .symbol = function};
      match.scope = image.scope_at_entry(entry);
      match.site.point = "lsm." + hook;
      match.site.function = match.strings["$$name"] = hook;
      request.result.matches.push_back(std::move(match));
      found = true;
    }
  }
  if (hooks.empty()) fail("this kernel was built without CONFIG_BPF_LSM");
  if (!found) fail(fmt::format("no security hook \"{}\"", wanted), similar(wanted, hooks));
}

}  // namespace

std::vector<Binary*> find_kernel_binaries(const Request& request) {
  debuginfo::Kernel& kernel = request.catalog.kernel();
  const std::string* pattern = request.text("module");
  if (!pattern || *pattern == "kernel") return {&kernel.image()};
  std::vector<Binary*> modules;
  for (const std::string& name :
       has_wildcard(*pattern) ? kernel.module_names(*pattern) : std::vector{*pattern})
    if (Binary* module = kernel.module(name)) modules.push_back(module);
  if (!modules.empty()) return modules;
  const std::vector<std::string> known = kernel.module_names("*");
  fail(fmt::format("no module \"{}\" for kernel {}; if it is built in, use `kernel`", *pattern,
                   kernel.release()),
       similar(*pattern, {known.begin(), known.end()}));
}

std::vector<Match> match_symbols(const Request& request, Binary& binary, const std::string& pattern,
                                 bool on_return) {
  const EventMaker make_event(request, binary);
  std::vector<Match> found;
  for (const debuginfo::Function& function : find_by_symbol(binary, pattern)) {
    const CodePlace place{function, function.entry, on_return, has_wildcard(pattern)};
    Match match;
    try {
      match.site.event = make_event(place);
    } catch (const Unresolved&) {
      if (!place.one_of_many) throw;
      continue;
    }
    match.site.point = to_string(request.point);
    match.site.function = function.name;
    match.site.module = binary.name();
    allow_entry_values(match, on_return);
    found.push_back(std::move(match));
  }
  return found;
}

std::vector<Rule> kernel_code_rules() {
  const std::string owner = "{kernel,module(string)}";
  return {
      {{owner + code_patterns, owner + ".function{(string),(number)}.return{,.maxactive(number)}",
        owner + ".inline(string)"},
       resolve_source_level},
      {{"{kernel,kprobe}.statement(number).absolute"}, resolve_absolute},
      {{"kprobe{,.module(string)}.function(string){,.call,.return,.return.maxactive(number)}"},
       resolve_kprobe},
      {{"lsm.HOOK"}, resolve_security_hook},
  };
}

}  // namespace spile::probes
