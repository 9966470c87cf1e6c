#include "runtime/host/stacks/runtimes.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "platform/base/text.hpp"

namespace spile::host {
namespace {

// The figures are offsets in the structures of each version's Include/internal.
spile_python_layout python_layout(int minor) {
  spile_python_layout layout{.first_interpreter = 40,
                             .interpreter_next = 0,
                             .interpreter_threads = 72,
                             .thread_next = 8,
                             .thread_id = 136,
                             .thread_frame = 56,
                             .has_c_frames = minor < 13,
                             .frame_code = 0,
                             .frame_previous = 8,
                             .frame_instruction = 56,
                             .frame_owner = minor < 14 ? 70U : 74U,
                             .code_version = 92,
                             .code_first_line = 68,
                             .code_first_traceable = 168U + 8 * (minor - 11),
                             .code_bytes = 184U + 8 * (minor - 11),
                             .ascii_text = 40,
                             .compact_text = 56};
  if (minor > 11) return layout;
  layout.interpreter_threads = 16;
  layout.thread_id = 152;
  layout.c_frame_current = 8;
  layout.c_frame_previous = 16;
  layout.frame_code = 32;
  layout.frame_previous = 48;
  layout.frame_owner = 69;
  layout.code_version = 0;
  layout.code_first_line = 72;
  layout.ascii_text = 48;
  layout.compact_text = 72;
  return layout;
}

// From 3.13, the runtime starts with a _Py_DebugOffsets, for the members that move between patch releases.
void read_debug_offsets(const LoadedImage& image, int minor, spile_python_layout& layout) {
  const auto member = [&](std::uint64_t offset) {
    return image.word_at(image.symbol("_PyRuntime") + offset);
  };
  constexpr std::uint64_t free_threaded = 16, interpreters_head = 40, next = 64, threads_head = 72;
  constexpr std::uint64_t current_frame = 16, thread_id = 24;  // after the offset of a thread's `next`
  const std::uint64_t thread_next = minor == 13 ? 168 : 192;
  if (member(free_threaded) != 0) throw UnknownRuntime{fmt::format("CPython 3.{} without the GIL", minor)};
  layout.first_interpreter = static_cast<long>(member(interpreters_head));
  layout.interpreter_next = member(next);
  layout.interpreter_threads = member(threads_head);
  layout.thread_next = member(thread_next);
  layout.thread_frame = member(thread_next + current_frame);
  layout.thread_id = member(thread_next + thread_id);
}

spile_python_layout describe_python(const LoadedImage& image) {
  constexpr int oldest = 11, newest = 14;
  if (image.symbol("Py_Version") == 0) throw UnknownRuntime{"CPython before 3.11"};
  const std::uint64_t version = image.word_at(image.symbol("Py_Version"));
  const std::uint8_t major = version >> 24, minor = version >> 16;
  if (major != 3 || minor < oldest || minor > newest)
    throw UnknownRuntime{fmt::format("CPython {}.{}", major, minor)};
  spile_python_layout layout = python_layout(minor);
  if (layout.has_c_frames == 0) read_debug_offsets(image, minor, layout);
  layout.first_interpreter += image.from_code(image.symbol("_PyRuntime"));
  return layout;
}

// From Go 1.18, the version follows a header and its own length.
std::optional<spile_runtime> describe_go(std::string_view build) {
  constexpr std::size_t version_start = 33;
  constexpr std::string_view prefix = "go1.";
  if (build.size() < version_start || !build.substr(version_start).starts_with(prefix)) return std::nullopt;
  const int minor = std::atoi(std::string(build.substr(version_start + prefix.size(), 2)).c_str());
  // In these two, `g` has one more word before `goid`.
  return spile_runtime{.kind = SPILE_GO, .goroutine_id = minor == 23 || minor == 24 ? 160U : 152U};
}

}  // namespace

std::optional<spile_runtime> describe_runtime(const ElfFile& file) {
  if (!file.is_64_bit()) return std::nullopt;
  if (const ElfFile::Header* build = file.find(".go.buildinfo")) return describe_go(file.contents(build));
  // Most files are ruled out here, without reading their symbols.
  const std::string_view exported = file.contents(".dynstr");
  if (!contains(exported, "PyEval_EvalFrameEx") && !contains(exported, "gHotSpotVMStructs"))
    return std::nullopt;
  LoadedImage image(file);
  if (image.symbol("PyEval_EvalFrameEx") != 0)
    return spile_runtime{.kind = SPILE_CPYTHON, .python = describe_python(image)};
  if (image.symbol("gHotSpotVMStructs") != 0)
    return spile_runtime{.kind = SPILE_HOTSPOT, .hotspot = describe_hotspot(image)};
  return std::nullopt;
}

}  // namespace spile::host
