// Reads the description of its own structures that libjvm exports for debuggers.
#include <fmt/core.h>

#include <map>

#include "platform/base/text.hpp"
#include "runtime/host/stacks/runtimes.hpp"

namespace spile::host {
namespace {

// The entries of gHotSpotVMStructs and gHotSpotVMTypes.
constexpr std::uint64_t member_bytes = 48, member_name = 8, member_offset = 32, member_address = 40;
constexpr std::uint64_t type_bytes = 40, type_size = 32;

class Description {
 public:
  // The library's initializer stores the offsets of members. Taking them from its instructions needs no
  // running process, so the first hit already has its frames.
  explicit Description(LoadedImage& image) : image_(image) {
    image.relocate();
    const std::uint64_t members = image.word_at(image.symbol("gHotSpotVMStructs"));
    std::uint64_t entry = members;
    for (; !text_at(entry).empty(); entry += member_bytes)
      members_[fmt::format("{}::{}", text_at(entry), text_at(entry + member_name))] = entry;
    store_constants(image, members, entry);
    entry = image.word_at(image.symbol("gHotSpotVMTypes"));
    for (; !text_at(entry).empty(); entry += type_bytes)
      sizes_[text_at(entry)] = image.word_at(entry + type_size);
    version_ = static_cast<int>(image.word_at(address("Abstract_VM_Version::_vm_major_version")));
  }

  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] bool has(const std::string& name) const { return members_.contains(name); }
  [[nodiscard]] long variable(const std::string& name) const { return image_.from_code(address(name)); }

  [[nodiscard]] unsigned short offset(const std::string& name) const {
    return image_.word_at(entry_of(name) + member_offset);
  }

  [[nodiscard]] unsigned short size(std::string_view type) const {
    require(sizes_.contains(type));
    return sizes_.at(type);
  }

  // Either name may be null.
  [[nodiscard]] spile_blob_part part(const char* pointer, const char* distance) const {
    const auto offset_if_any = [&](const char* name) {
      return static_cast<short>(name != nullptr ? offset(name) : -1);
    };
    return {offset_if_any(pointer), offset_if_any(distance)};
  }

  void require(bool condition) const {
    if (!condition)
      throw UnknownRuntime{version_ != 0 ? fmt::format("HotSpot {}", version_) : "this HotSpot"};
  }

 private:
  [[nodiscard]] std::string_view text_at(std::uint64_t pointer) const {
    const std::uint64_t text = image_.word_at(pointer);
    return text == 0 ? "" : up_to_nul(image_.bytes_at(text));
  }

  [[nodiscard]] std::uint64_t entry_of(const std::string& name) const {
    require(has(name));
    return members_.at(name);
  }

  [[nodiscard]] std::uint64_t address(const std::string& name) const {
    return image_.word_at(entry_of(name) + member_address);
  }

  const LoadedImage& image_;
  std::map<std::string, std::uint64_t> members_;
  std::map<std::string_view, std::uint64_t> sizes_;
  int version_ = 0;
};

// Until Java 22, all that describes a compiled method lies in its blob.
void add_compiled_methods(const Description& jvm, spile_hotspot_layout& layout) {
  layout.compiled_header_size = jvm.size("nmethod");
  layout.compiled_original_pc = jvm.offset("nmethod::_orig_pc_offset");
  if (jvm.has("CompiledMethod::_method")) {
    layout.compiled_method = jvm.offset("CompiledMethod::_method");
    layout.compiled_entry = jvm.offset("nmethod::_verified_entry_point");
    layout.entry_is_pointer = 1;
    layout.code = jvm.part("CodeBlob::_code_begin", nullptr);
    layout.places = jvm.part(nullptr, "nmethod::_scopes_pcs_offset");
    layout.places_end = jvm.part(nullptr, "nmethod::_dependencies_offset");
    layout.scopes = jvm.part("CompiledMethod::_scopes_data_begin", nullptr);
    layout.methods = jvm.part(nullptr, "nmethod::_metadata_offset");
    return;
  }
  layout.compiled_method = jvm.offset("nmethod::_method");
  layout.compiled_entry = jvm.offset("nmethod::_verified_entry_offset");
  layout.code = jvm.part(nullptr, "CodeBlob::_code_offset");
  layout.places = jvm.part("nmethod::_immutable_data", "nmethod::_scopes_pcs_offset");
  layout.places_end = layout.scopes = jvm.part("nmethod::_immutable_data", "nmethod::_scopes_data_offset");
  layout.methods = jvm.part("CodeBlob::_mutable_data", "CodeBlob::_relocation_size");
}

void add_methods(const Description& jvm, spile_hotspot_layout& layout) {
  // The description lacks these two bits: Method::_hidden, and ConstMethodFlags::_misc_is_hidden.
  constexpr unsigned short hidden_in_method = 1 << 3, hidden_in_constant = 1 << 12;
  constexpr int first_without_zeros = 20;
  const bool is_old = jvm.has("ConstMethod::_flags");
  layout.constant_flags = jvm.offset(is_old ? "ConstMethod::_flags" : "ConstMethod::_flags._flags");
  layout.hidden_is_in_method = is_old;
  layout.hidden_flags = is_old ? jvm.offset("Method::_flags") : layout.constant_flags;
  layout.hidden_flag = is_old ? hidden_in_method : hidden_in_constant;
  layout.method_constant = jvm.offset("Method::_constMethod");
  layout.constant_pool = jvm.offset("ConstMethod::_constants");
  layout.constant_code_size = jvm.offset("ConstMethod::_code_size");
  layout.constant_name = jvm.offset("ConstMethod::_name_index");
  layout.constant_bytes = jvm.size("ConstMethod");
  layout.pool_class = jvm.offset("ConstantPool::_pool_holder");
  layout.pool_file = jvm.offset("ConstantPool::_source_file_name_index");
  layout.pool_bytes = jvm.size("ConstantPool");
  layout.class_name = jvm.offset("Klass::_name");
  layout.symbol_length = jvm.offset("Symbol::_length");
  layout.symbol_text = jvm.offset("Symbol::_body[0]");
  layout.excluded_bytes = jvm.version() >= first_without_zeros;
}

}  // namespace

spile_hotspot_layout describe_hotspot(LoadedImage& image) {
  constexpr int oldest = 17, newest = 25;
  const Description jvm(image);
  jvm.require(jvm.version() >= oldest && jvm.version() <= newest);
  spile_hotspot_layout layout{.heaps = jvm.variable("CodeCache::_heaps"),
                              .lowest_code = jvm.variable("CodeCache::_low_bound"),
                              .highest_code = jvm.variable("CodeCache::_high_bound"),
                              .interpreter = jvm.variable("AbstractInterpreter::_code")};
  layout.queue_buffer = jvm.offset("StubQueue::_stub_buffer");
  layout.queue_limit = jvm.offset("StubQueue::_buffer_limit");
  layout.heap_low = jvm.offset("CodeHeap::_memory") + jvm.offset("VirtualSpace::_low");
  layout.heap_high = jvm.offset("CodeHeap::_memory") + jvm.offset("VirtualSpace::_high");
  layout.heap_map = jvm.offset("CodeHeap::_segmap") + jvm.offset("VirtualSpace::_low");
  layout.heap_shift = jvm.offset("CodeHeap::_log2_segment_size");
  layout.block_bytes = jvm.size("HeapBlock");
  layout.blob_header_size = jvm.offset("CodeBlob::_header_size");
  layout.blob_frame_size = jvm.offset("CodeBlob::_frame_size");
  layout.blob_frame_complete = jvm.offset("CodeBlob::_frame_complete_offset");
  add_compiled_methods(jvm, layout);
  add_methods(jvm, layout);
  // Another compiler may have stored the offsets in another way. Handlers copy the start of a blob.
  jvm.require(layout.blob_frame_size != 0 && layout.symbol_text != 0 &&
              layout.constant_bytes <= SPILE_WINDOW &&
              std::max({layout.blob_frame_size, layout.compiled_method}) < SPILE_WINDOW / 2);
  return layout;
}

}  // namespace spile::host
