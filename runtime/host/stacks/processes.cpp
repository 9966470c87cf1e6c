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
  tables_->publish(identity, tables_->add_file(shared, file.program->path()));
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

void Processes::preload_process(int pid) {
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
    mappings_.add(listed_process, mapping, true);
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
  std::vector<std::uint64_t>& frames = deferred_[head.ticket];
  for (std::size_t index = 0; index < head.frames; ++index)
    frames.push_back(object_in<spile_word>(notice, sizeof head + index * sizeof(spile_word)));
  const StackCopy copy{head.start, std::string_view(notice).substr(notice.size() - head.bytes)};
  while (frames.size() < tables_->state().most_frames) {
    const std::uint64_t address = head.cursor.ip - head.cursor.after_call;
    const spile_mapping* mapping = mappings_.find(head.process, address);
    if (mapping == nullptr || (mapping->executable == 0 && !frames.empty())) break;
    frames.push_back(head.cursor.ip);
    const spile_word rules = mapping->identity != 0 ? files_.at(mapping->identity).rules : 0;
    if (!spile_step_up(&head.cursor, tables_->look_up(rules, address - mapping->base), StackCopy::read,
                       &copy))
      break;
  }
  if (frames.empty()) frames.push_back(head.cursor.ip);
}

std::vector<std::uint64_t> Processes::deferred_stack(std::uint64_t ticket) const {
  const auto found = deferred_.find(ticket);
  return found == deferred_.end() ? std::vector<std::uint64_t>() : found->second;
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

Place Processes::place_of(std::uint64_t process, std::uint64_t address, bool after_call, bool with_line) {
  Place place{.address = address};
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
  if (with_line) place.line = file->line_at(place.key - after_call);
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
