#include "runtime/host/stacks/processes.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "platform/bundle/stacks.h"
#include "platform/system/libraries.hpp"
#include "platform/system/processes.hpp"
#include "runtime/host/stacks/file_search.hpp"
#include "runtime/host/stacks/languages.hpp"
#include "runtime/host/stacks/runtimes.hpp"

namespace spile::host {
namespace {

constexpr int most_searches = 8;  // for a file that each process has left before it is found
constexpr std::uint64_t listed_process = UINT64_MAX;  // the target, as /proc shows it

template <typename Object>
Object object_in(std::string_view bytes, std::size_t offset = 0) {
  Object object{};
  if (offset <= bytes.size() && sizeof object <= bytes.size() - offset)
    std::memcpy(&object, &bytes[offset], sizeof object);
  return object;
}

struct StackCopy {
  std::uint64_t start;
  std::string_view bytes;

  static spile_word read(const void* copy, spile_word address) {
    const auto& [start, bytes] = *static_cast<const StackCopy*>(copy);
    return object_in<spile_word>(bytes, address - start);
  }
};

}  // namespace

Processes::Processes(KernelSide* kernel, SharedTables* tables, const StackNeeds::OfSpace& needs,
                     std::uint64_t target)
    : tables_(needs.is_used ? tables : nullptr), needs_(needs), target_(target) {
  if (tables_ == nullptr) return;
  tables_->open_for_users(kernel_.emplace(*kernel).layout());
  if (needs_.languages) tables_->open_for_languages(kernel_->thread_pointer_offset());
  add_file(SPILE_VDSO_IDENTITY, ProgramFile::of_vdso());
}

std::uint64_t Processes::identity_of(const Descriptor& file) {
  if (kernel_) return kernel_->identity_of(file.get());
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? spile_file_identity(status.st_ino, status.st_dev, 0) : 0;
}

void Processes::add_file(std::uint64_t identity, std::unique_ptr<ProgramFile> program) {
  File& file = files_[identity];
  file.program = std::move(program);
  if (tables_ == nullptr) return;
  const std::uint64_t before = tables_->bytes_used();
  if (needs_.unwinds) file.rules = tables_->add_ranges(file.program->unwind_rules());
  file.rule_bytes = tables_->bytes_used() - before;
  const spile_file_tables shared{
      .rules = file.rules,
      .names = needs_.name_tables ? tables_->add_labels(file.program->symbols()) : 0,
      .lines = needs_.line_tables ? tables_->add_labels(file.program->all_lines()) : 0};
  const std::optional<spile_runtime> runtime = runtime_in(file);
  tables_->publish(identity, tables_->add_file(shared, file.program->path(), runtime));
  if (runtime) ++host::shared(tables_->languages().runtimes);
}

std::optional<spile_runtime> Processes::runtime_in(File& file) const {
  try {
    const std::optional<spile_runtime> runtime = needs_.languages ? file.program->runtime() : std::nullopt;
    file.has_frames = runtime && runtime->kind != SPILE_GO;
    return runtime;
  } catch (const UnknownRuntime& unknown) {
    file.unknown_runtime = unknown.name;
    return std::nullopt;
  }
}

void Processes::preload_program(const std::string& name) {
  const std::string program = contains(name, "/") ? name : find_on_path(name);
  std::map<std::string, std::string> paths = needed_libraries(program, environment("LD_LIBRARY_PATH"));
  paths[""] = program;
  for (const auto& [library, path] : paths) {
    Descriptor file = open_regular_file(path);
    const std::uint64_t identity = identity_of(file);
    if (identity != 0 && !files_.contains(identity))
      add_file(identity, std::make_unique<ProgramFile>(real_path(path), std::move(file), ""));
  }
}

void Processes::preload_process(int pid, bool is_target) {
  const std::vector<MappedFile> all = mapped_files(pid);
  for (const MappedFile& listed : all) {
    const auto has_code = [&](const MappedFile& other) {
      return other.is_executable && other.path == listed.path;
    };
    if (std::none_of(all.begin(), all.end(), has_code)) continue;
    Descriptor file = open_regular_file(listed.link);
    if (!file) file = open_regular_file(root_of(pid) + listed.path);
    spile_mapping mapping{.start = listed.start, .end = listed.end, .base = listed.start - listed.offset};
    mapping.executable = listed.is_executable;
    mapping.identity = identity_of(file);
    if (mapping.identity == 0) continue;
    if (!files_.contains(mapping.identity))
      add_file(mapping.identity, std::make_unique<ProgramFile>(listed.path, std::move(file), root_of(pid)));
    if (is_target) mappings_.add(listed_process, mapping, true);
  }
}

void Processes::take_notices() {
  if (tables_ == nullptr) return;
  for (const std::string& notice : tables_->take_notices()) {
    if ((object_in<spile_word>(notice) & SPILE_NOTICE_KINDS) == SPILE_NOTICE_STACK) {
      unwind(notice);
    } else {
      take_mapping(object_in<spile_mapping_notice>(notice));
    }
  }
}

void Processes::take_mapping(const spile_mapping_notice& notice) {
  mappings_.add(notice.process, notice.mapping, notice.pid == target_);
  const std::uint64_t identity = notice.mapping.identity;
  if (identity != 0) {
    File& file = files_[identity];
    if ((!file.program || !file.program->is_open()) && file.searches++ < most_searches)
      add_file(identity, open_noticed_file(*kernel_, notice));
    if (file.has_frames) processes_with_frames_.insert(notice.process);
    if (!file.unknown_runtime.empty()) unknown_runtimes_.insert(file.unknown_runtime);
  }
  // .NET keeps its code in files of shared memory, which have no symbols.
  if (notice.mapping.executable == 0 || (identity != 0 && files_[identity].program->is_program())) return;
  JitCode& code = jit_code_[notice.process];
  code.pid = notice.pid;
  code.own_pid = notice.own_pid;
  if (!code.map) code.map = open_perf_map(code.pid, code.own_pid);
}

// As next_frame() in runtime/library/unwind.c does.
void Processes::unwind(const std::string& notice) {
  auto head = object_in<spile_stack_notice>(notice);
  auto& [frames, starts] = deferred_[head.ticket];
  starts = {head.cursor.sp};
  for (std::size_t index = 0; index < head.frames; ++index)
    frames.push_back(object_in<spile_word>(notice, sizeof head + index * sizeof(spile_word)));
  const StackCopy copy{head.start, std::string_view(notice).substr(notice.size() - head.bytes)};
  while (frames.size() < tables_->state().most_frames) {
    const std::uint64_t address = head.cursor.ip - head.cursor.after_call;
    const spile_mapping* mapping = mappings_.find(head.process, address);
    if (mapping == nullptr || (mapping->executable == 0 && !frames.empty())) break;
    frames.push_back(head.cursor.ip);
    const spile_word rules = mapping->identity != 0 ? files_.at(mapping->identity).rules : 0;
    const spile_word rule = tables_->look_up(rules, address - mapping->base);
    const bool has_caller = spile_step_up(&head.cursor, rule, StackCopy::read, &copy) != 0;
    starts.push_back(head.cursor.sp);
    if (has_caller) continue;
    const bool is_past_copy = rule != SPILE_RULE_NONE && head.cursor.sp > head.start + head.bytes;
    if (rule == SPILE_RULE_TOO_LARGE || is_past_copy) {
      frames.push_back(spile_tagged(SPILE_MISSING_FRAMES, 0));
      starts.push_back(head.cursor.sp);
    }
    break;
  }
  if (frames.empty()) frames.push_back(head.cursor.ip);
}

std::vector<std::uint64_t> Processes::deferred_stack(std::uint64_t ticket) const {
  const auto found = deferred_.find(ticket);
  return found == deferred_.end() ? std::vector<std::uint64_t>() : found->second.frames;
}

std::vector<std::uint64_t> Processes::deferred_mixed_stack(std::uint64_t ticket,
                                                           std::span<const std::uint64_t> known) const {
  const auto found = deferred_.find(ticket);
  if (found == deferred_.end()) return merge_frames(known, {}, {});
  const auto& [frames, starts] = found->second;
  return merge_frames(known, std::span(frames).last(starts.size() - 1), starts);
}

std::vector<std::string> Processes::language_warnings() const {
  std::vector<std::string> warnings;
  if (!needs_.languages) return warnings;
  for (const std::string& name : unknown_runtimes_)
    warnings.push_back(
        fmt::format("the stacks of {} have only native frames: its structures are not known", name));
  std::uint64_t early = 0;
  for (const std::uint64_t process : processes_with_frames_) early += tables_->unsure_stacks(process);
  if (early != 0) {
    warnings.push_back(
        fmt::format("{} stacks may lack Python or Java frames: they came before the runtime's file was "
                    "loaded; name it with -d",
                    early));
  }
  if (const std::uint64_t count = tables_->languages().incomplete_stacks)
    warnings.push_back(fmt::format("{} stacks of Python or Java are marked [incomplete]", count));
  return warnings;
}

std::optional<Label> Processes::jit_symbol(std::uint64_t process, std::uint64_t address) {
  const auto found = jit_code_.find(process);
  if (found == jit_code_.end()) return std::nullopt;
  JitCode& code = found->second;
  if (!code.map) code.map = open_perf_map(code.pid, code.own_pid);
  struct stat status{};
  if (!code.symbols.find(address) && fstat(code.map.get(), &status) == 0 && status.st_size != code.size) {
    code.size = status.st_size;
    code.symbols = Symbols::of_perf_map(read_file_or_empty(path_of(code.map)),
                                        fmt::format("/tmp/perf-{}.map", code.own_pid));
  }
  return code.symbols.find(address);
}

Place Processes::place_of(std::uint64_t process, std::uint64_t address, bool after_call,
                          spile_stack_style style) {
  Place place{.address = address};
  if (!spile_is_native(address) && !spile_style_is_of_one_address(style)) {
    if (tables_ != nullptr) place.symbol = tables_->function_of(address);
    if (place.symbol)
      place.line = {.text = std::to_string(static_cast<std::uint32_t>(address)),
                    .owner = place.symbol->owner};
    return place;
  }
  const spile_mapping* mapping = mappings_.find(process, address);
  if (mapping == nullptr) return place;
  ProgramFile* file = mapping->identity != 0 ? files_.at(mapping->identity).program.get() : nullptr;
  if (file == nullptr || !file->is_program()) place.symbol = jit_symbol(process, address - after_call);
  if (place.symbol) {
    place.key = address;
    place.module = place.symbol->owner;
    return place;
  }
  if (file == nullptr) return place;
  place.module = file->path();
  place.key = address - mapping->base;
  place.mapped_bytes = mapping->end - mapping->start;
  place.symbol = file->symbols().find(place.key - after_call);
  if (!place.symbol) place.symbol = file->symbols().find(place.key);
  if (shows_lines(style)) place.line = file->line_at(place.key - after_call);
  if (style != SPILE_STYLE_FOLDED) return place;
  place.inlined = file->inlined_at(place.key - after_call);
  if (!place.symbol) place.function_start = file->function_start(place.key - after_call);
  return place;
}

std::vector<std::string> Processes::notes() const {
  std::vector<std::string> notes;
  for (const auto& [identity, file] : files_) {
    if (file.rule_bytes != 0)
      notes.push_back(fmt::format("unwind table of {}: {} bytes", file.program->path(), file.rule_bytes));
  }
  std::sort(notes.begin(), notes.end());
  if (needs_.unwinds) notes.push_back(fmt::format("stacks that staprun unwound: {}", deferred_.size()));
  return notes;
}

}  // namespace spile::host
