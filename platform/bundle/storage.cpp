#include "platform/bundle/storage.hpp"

namespace spile::abi {

const std::string& site_string(const Site& site, ir::SiteString which) {
  switch (which) {
    case ir::SiteString::point: return site.point;
    case ir::SiteString::name: return site.name;
    case ir::SiteString::function: return site.function;
    case ir::SiteString::module: break;
  }
  return site.module;
}

std::string padded(std::string_view text) {
  std::string bytes(text);
  bytes.resize(padded_size(text.size()));
  return bytes;
}

spile_table empty_table(const ir::Global& global, const Storage& storage) {
  return {.capacity = storage.capacity,
          .bucket_mask = storage.bucket_mask,
          .key_offset = key_offset(storage),
          .wraps = global.wraps,
          .holds_strings = global.type == ir::Type::string,
          .per_thread = global.by_thread_id ? spile_word{SPILE_BY_THREAD_ID} : spile_word{global.per_thread},
          .string_words = storage.string_words};
}

bool is_file_value(const ir::Global& global) { return global.name == FileEvent::value_global; }

}  // namespace spile::abi
