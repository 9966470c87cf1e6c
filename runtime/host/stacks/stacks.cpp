#include "runtime/host/stacks/stacks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <optional>
#include <set>

#include "platform/bundle/stack_query.hpp"
#include "platform/system/processes.hpp"
#include "runtime/host/attach/running_processes.hpp"
#include "runtime/host/stacks/kernel_names.hpp"
#include "runtime/host/stacks/languages.hpp"
#include "runtime/host/stacks/processes.hpp"

namespace spile::host {
namespace {

constexpr std::string_view blanks = " \t\n";

// A word that is no number gives 0.
std::uint64_t take_number(std::string_view& text) {
  std::string_view word = text.substr(0, text.find_first_of(blanks));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  std::uint64_t number = 0;
  std::from_chars(word.begin(), word.end(), number, 16);
  return number;
}

std::vector<std::uint64_t> parse_addresses(std::string_view text) {
  std::vector<std::uint64_t> addresses;
  for (std::size_t start = 0; (start = text.find_first_not_of(blanks)) != std::string_view::npos;) {
    text.remove_prefix(start);
    addresses.push_back(take_number(text));
  }
  return addresses;
}

}  // namespace

class Stacks::Parts final : public RecordSink, public GlobalExchange {
 public:
  Parts(const abi::Bundle& bundle, KernelSide* kernel, RecordSink& sink, GlobalExchange& globals)
      : bundle_(bundle), needs_(bundle), kernel_(kernel), sink_(sink), globals_(globals) {
    if (kernel == nullptr || (!needs_.kernel.is_used && !needs_.user.is_used)) return;
    spile_stacks& state = tables_.emplace(kernel->arena(), bundle.program.limits.max_backtrace).state();
    marker_.assign(reinterpret_cast<const char*>(&state.marker), sizeof state.marker);
    state.defers = needs_.defers;
  }

  [[nodiscard]] bool has_tokens() const { return tables_.has_value(); }

  void prepare(int target, std::int64_t global_target, const std::string& program) {
    running_target_ = program.empty() ? target : 0;
    global_target_ = global_target;
    if (!tables_) return;
    prepare_kernel(*tables_);
    if (!needs_.user.is_used) return;
    std::set<std::string> paths(bundle_.stack_files.begin(), bundle_.stack_files.end());
    if (!program.empty()) paths.insert(program);
    for (const abi::Site& site : bundle_.sites) {
      if (const auto* code = std::get_if<abi::UserCodeEvent>(&site.event)) paths.insert(code->path);
    }
    Processes& all = processes();
    for (const std::string& path : paths) all.preload_program(path);
    if (needs_.user.languages) preload_runtimes(program);
  }

  void tend() {
    if (processes_) processes_->take_notices();
  }

  Value answer(const ir::Instruction& query, std::span<const Value> arguments) {
    using ir::StackQuery;
    tend();
    if (asks(query, StackQuery::frames)) return std::string();
    if (asks(query, StackQuery::names)) return write(query.detail, 0, std::get<std::string>(arguments[0]));
    if (!asks(query, StackQuery::name) && !asks(query, StackQuery::locate)) return std::int64_t{0};
    const std::uint64_t address = std::get<std::int64_t>(arguments[0]);
    if (asks(query, StackQuery::name)) return write(query.detail, 0, std::vector{address});
    return std::int64_t{!write(SPILE_STACK_USER | int{SPILE_STYLE_MODULE}, 0, std::vector{address}).empty()};
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> warnings;
    if (kernel_names_.is_hidden())
      warnings.emplace_back("kernel addresses have no names: /proc/kallsyms hides them from this user");
    if (!tables_) return warnings;
    const spile_stacks& state = tables_->state();
    const char* cure =
        "a handler needed a file before its tables were loaded; name it with -d to load them at the start";
    if (state.guessed_stacks != 0)
      warnings.push_back(fmt::format("{} user stacks may be incomplete: {}", state.guessed_stacks, cure));
    if (state.unnamed_addresses != 0)
      warnings.push_back(
          fmt::format("{} user addresses went without a name: {}", state.unnamed_addresses, cure));
    if (state.lost_notices != 0)
      warnings.push_back(fmt::format("some user addresses may have no name: staprun fell behind {} times",
                                     state.lost_notices));
    if (processes_) std::ranges::copy(processes_->language_warnings(), std::back_inserter(warnings));
    return warnings;
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    return processes_ ? processes_->notes() : std::vector<std::string>();
  }

  void print(ir::Stream stream, const ir::Format& format, std::span<const Value> values) override {
    std::vector<Value> named(values.begin(), values.end());
    for (Value& value : named) replace_tokens(value);
    sink_.print(stream, format, named);
  }

  void fault(std::uint32_t handler, ir::Fault kind, ir::PositionId position,
             const std::string& message) override {
    sink_.fault(handler, kind, position, message);
  }

  // A token's text may be longer than the room that handlers have for it.
  std::vector<Element> take(ir::GlobalId id) override {
    const ir::Global& global = bundle_.program.globals[id];
    const auto cut = [](auto& value, std::size_t length) {
      if (auto* text = std::get_if<std::string>(&value)) text->resize(std::min(text->size(), length));
    };
    std::vector<Element> elements = globals_.take(id);
    for (Element& element : elements) {
      for (std::size_t key = 0; key < element.keys.size(); ++key)
        cut(element.keys[key], global.max_key_lengths.at(key));
      cut(element.cell, global.max_length);
    }
    return elements;
  }

  void merge(ir::GlobalId global, Element&& element) override {
    for (Value& key : element.keys) replace_tokens(key);
    replace_tokens(element.cell);
    globals_.merge(global, std::move(element));
  }

 private:
  // The symbols are read now if handlers print names, since output would be lost while they are read later.
  void prepare_kernel(SharedTables& tables) {
    if (needs_.kernel.names) kernel_names_.symbols();
    const bool has_tables = needs_.drops_glue || needs_.kernel.name_tables || needs_.kernel.line_tables;
    const std::uint64_t window = tables.wider_state().kernel_window = has_tables ? kernel_names_.window() : 0;
    if (needs_.drops_glue) tables.state().code_kinds = tables.add_ranges(kernel_names_.code_kinds());
    const spile_file_tables file{
        .names = needs_.kernel.name_tables ? tables.add_labels(kernel_names_.symbols(), window) : 0,
        .lines = needs_.kernel.line_tables ? tables.add_labels(kernel_names_.all_lines(), window) : 0};
    tables.state().kernel = tables.add_file(file, "kernel");
  }

  // Native frames can wait for staprun to load a file, but those of Python and Java cannot.
  void preload_runtimes(const std::string& program) {
    for (const std::string& path : likely_runtimes(program)) {
      if (!path.empty()) processes().preload_program(path);
    }
    if (!program.empty()) return;
    for (const int pid : running_target_ != 0 ? threads_in_tree(running_target_) : all_processes()) {
      const bool is_first_thread = tgkill(pid, pid, 0) == 0;
      if (is_first_thread && seems_to_have_runtime(pid)) processes().preload_process(pid, false);
    }
  }

  Processes& processes() {
    if (processes_) return *processes_;
    Processes& all = processes_.emplace(kernel_, tables_ ? &*tables_ : nullptr, needs_.user, global_target_);
    if (running_target_ != 0) all.preload_process(running_target_, true);
    return all;
  }

  std::string write(std::uint64_t mode, std::uint64_t process, std::string_view list) {
    if ((mode & SPILE_STYLE_MASK) != SPILE_STYLE_ENTRY) return write(mode, process, parse_addresses(list));
    const std::optional<Label> function = kernel_names_.symbols().named(list);
    return function ? write(mode, process, std::vector{function->start}) : fmt::format(" {}\n", list);
  }

  static bool is_interrupt_entry(const Place& place) {
    return place.symbol && place.symbol->text.starts_with(SPILE_INTERRUPT_ENTRY);
  }

  // A list may be of another process than the one that was running when it was printed.
  std::string write(std::uint64_t mode, std::uint64_t process, const std::vector<std::uint64_t>& addresses) {
    const auto style = static_cast<spile_stack_style>(mode & SPILE_STYLE_MASK);
    const bool is_user = (mode & SPILE_STACK_USER) != 0;
    if (is_user && (process == 0 || !spile_style_is_of_one_address(style))) {
      std::vector<std::uint64_t> native;
      std::ranges::copy_if(addresses, std::back_inserter(native), spile_is_native);
      process = processes().mappings().owner_of(native, process);
    }
    std::vector<Place> places;
    for (const std::uint64_t address : addresses) {
      // The frame after an interrupt's is the interrupted instruction, not a return address.
      const bool after_call = !places.empty() && (is_user || !is_interrupt_entry(places.back()));
      places.push_back(!spile_style_has_names(style) ? Place{address}
                       : is_user ? processes().place_of(process, address, after_call, style)
                                 : kernel_names_.place_of(address, after_call, shows_lines(style)));
    }
    return write_places(style, places);
  }

  // Gives the text of the token that `text` starts with, and moves past it.
  std::string take_token(std::string_view& text, bool may_nest = true) {
    text.remove_prefix(marker_.size());
    const std::uint64_t mode = take_number(text);
    const std::uint64_t process = take_number(text);
    const std::uint64_t ticket = take_number(text);
    const std::uint64_t most = take_number(text);
    std::string list;
    while (!text.empty() && text[0] != SPILE_TOKEN_END) {
      if (may_nest && text.starts_with(marker_)) {
        list += take_token(text, false);
      } else {
        list += text[0];
        text.remove_prefix(1);
      }
    }
    text.remove_prefix(text.empty() ? 0 : 1);
    if (ticket == 0) return write(mode, process, list);
    if ((mode & SPILE_STACK_MIXED) != 0)
      return write(mode, process, processes().deferred_mixed_stack(ticket, parse_addresses(list)));
    std::vector<std::uint64_t> frames = processes().deferred_stack(ticket);
    frames.resize(std::min<std::uint64_t>(frames.size(), most));
    return write(mode, process, frames);
  }

  template <typename Variant>
  void replace_tokens(Variant& value) {
    auto* text = std::get_if<std::string>(&value);
    if (text == nullptr || text->find(marker_) == std::string::npos) return;
    tend();
    std::string plain;
    std::string_view rest = *text;
    for (std::size_t start = 0; (start = rest.find(marker_)) != std::string_view::npos;) {
      plain += rest.substr(0, start);
      rest.remove_prefix(start);
      plain += take_token(rest);
    }
    *text = plain.append(rest).substr(0, ir::longest_stack(bundle_.program.limits));
  }

  const abi::Bundle& bundle_;
  const StackNeeds needs_;
  KernelSide* kernel_;
  RecordSink& sink_;
  GlobalExchange& globals_;
  int running_target_ = 0;
  std::int64_t global_target_ = 0;
  std::optional<SharedTables> tables_;
  std::string marker_;
  KernelNames kernel_names_;
  std::optional<Processes> processes_;

  friend class Stacks;
};

Stacks::Stacks(const abi::Bundle& bundle, KernelSide* kernel, RecordSink& sink, GlobalExchange& globals)
    : parts_(std::make_unique<Parts>(bundle, kernel, sink, globals)) {}

Stacks::~Stacks() = default;

void Stacks::prepare(int target, std::int64_t global_target, const std::string& program) {
  parts_->prepare(target, global_target, program);
}

void Stacks::tend() { parts_->tend(); }

RecordSink& Stacks::sink() { return parts_->has_tokens() ? *parts_ : parts_->sink_; }

GlobalExchange& Stacks::globals() { return parts_->has_tokens() ? *parts_ : parts_->globals_; }

Value Stacks::answer(const ir::Instruction& query, std::span<const Value> arguments) {
  return parts_->answer(query, arguments);
}

std::vector<std::string> Stacks::warnings() const { return parts_->warnings(); }

std::vector<std::string> Stacks::notes() const { return parts_->notes(); }

}  // namespace spile::host
