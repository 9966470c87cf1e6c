#include "runtime/host/kernel/shared_globals.hpp"

#include <cstring>
#include <utility>

#include "platform/bundle/storage.hpp"

namespace spile::host {
namespace {

using abi::word_size;
using Kind = abi::Sharing::Kind;

spile_word ref_of(spile_link link) { return spile_word{link} * word_size; }
spile_link link_to(spile_word ref) { return ref / word_size; }

std::string_view bytes_of(const void* object, std::size_t size) {
  return {static_cast<const char*>(object), size};
}

// One bank of one global, which no handler is using. It does what runtime/library/table.c does.
class Bank {
 public:
  Bank(Arena& arena, const abi::Bundle& bundle, ir::GlobalId id, spile_word ref)
      : arena_(arena),
        global_(bundle.program.globals[id]),
        storage_(bundle.bpf.arena.storage[id]),
        ref_(ref) {}

  void add(const Element& element) {
    if (!global_.is_array()) return write_cell(ref_, element.cell);
    spile_table& table = header();
    const std::string key = encode_key(element.keys);
    const spile_word place = allocate(table.key_offset + key.size());
    spile_word hash = 0;
    arena_.write(place + table.key_offset, key);
    for (std::size_t offset = 0; offset < key.size(); offset += word_size) {
      hash = spile_hash_word(hash, arena_.at<spile_word>(place + table.key_offset + offset));
    }
    if (global_.by_thread_id) hash = spile_hash_thread_id(arena_.at<spile_word>(place + table.key_offset));
    write_cell(place + abi::cell_offset, element.cell);

    spile_link& head = bucket(hash);
    element_at(place) = {.chain = head,
                         .previous = link_to(table.last),
                         .hash = hash,
                         .words = (table.key_offset + key.size()) / word_size};
    if (head != 0) element_at(ref_of(head)).chain_back = link_to(place);
    head = link_to(place);
    if (table.last != 0) element_at(table.last).next = link_to(place);
    if (table.first == 0) table.first = place;
    table.last = place;
    ++table.count;
  }

  template <typename Receive>
  void empty(Receive receive) {
    if (!global_.is_array()) {
      receive(Element{{}, read_cell(ref_)});
      std::memset(arena_.bytes_at(ref_, storage_.cell_size), 0, storage_.cell_size);
      return;
    }
    spile_table& table = header();
    for (spile_word place = table.first; place != 0;) {
      const spile_element element = element_at(place);
      const spile_word cell = place + abi::cell_offset;
      if (table.per_thread != 0 ? element.hash != SPILE_VACANT : element.chain_back != SPILE_ERASED)
        receive(Element{read_keys(place + table.key_offset), read_cell(cell)});
      if (const spile_word text = table.holds_strings ? arena_.at<spile_word>(cell) : 0) {
        release(text, string_block_size(abi::padded_size(arena_.string_at(text).size())));
      }
      bucket(element.hash) = 0;
      release(place, element.words * word_size);
      place = ref_of(element.next);
    }
    if (table.per_thread != 0) {
      const std::size_t size = (table.bucket_mask + 1) * sizeof(spile_link);
      std::memset(arena_.bytes_at(ref_ + sizeof table, size), 0, size);
    }
    table.first = table.last = table.count = 0;
  }

 private:
  spile_table& header() { return arena_.at<spile_table>(ref_); }
  spile_element& element_at(spile_word place) { return arena_.at<spile_element>(place); }
  spile_link& bucket(spile_word hash) {
    return arena_.at<spile_link>(spile_bucket_of(ref_, hash, header().bucket_mask));
  }
  spile_link& free_list(std::size_t bytes) {
    return header().free_blocks[spile_size_class(bytes / word_size)];
  }

  std::size_t string_block_size(std::size_t bytes) {
    return std::max(bytes, header().string_words * word_size);
  }

  spile_word allocate(std::size_t bytes) {
    const spile_word block = ref_of(free_list(bytes));
    if (block == 0) return arena_.allocate(spile_class_bytes(spile_size_class(bytes / word_size)));
    free_list(bytes) = element_at(block).chain;
    return block;
  }

  void release(spile_word block, std::size_t bytes) {
    element_at(block).chain = std::exchange(free_list(bytes), link_to(block));
  }

  static std::string encode_key(const std::vector<Value>& keys) {
    std::string integers;
    std::string strings;
    for (const Value& key : keys) {
      if (const auto* number = std::get_if<std::int64_t>(&key)) {
        integers += bytes_of(number, word_size);
      } else {
        strings += abi::padded(std::get<std::string>(key));
      }
    }
    return integers + strings;
  }

  std::vector<Value> read_keys(spile_word place) {
    std::vector<Value> keys(global_.keys.size());
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (global_.keys[index] != ir::Type::integer) continue;
      keys[index] = arena_.at<std::int64_t>(place);
      place += word_size;
    }
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (global_.keys[index] != ir::Type::string) continue;
      place += abi::padded_size(keys[index].emplace<std::string>(arena_.string_at(place)).size());
    }
    return keys;
  }

  Cell read_cell(spile_word cell) {
    if (global_.type == ir::Type::integer) return arena_.at<std::int64_t>(cell);
    if (global_.type == ir::Type::string) {
      return arena_.string_at(global_.is_array() ? arena_.at<spile_word>(cell) : cell);
    }
    const std::byte* bytes = arena_.bytes_at(cell, storage_.cell_size);
    spile_stats_with_moments whole{};
    const spile_stats& kept = whole.stats;
    std::memcpy(&whole, bytes, storage_.stats_words * word_size);
    if (kept.count == 0) return Stats{};
    const auto number = [](spile_word word) { return static_cast<std::int64_t>(word); };
    const auto* buckets = reinterpret_cast<const std::int64_t*>(bytes) + storage_.stats_words;
    return Stats{number(kept.count),
                 number(kept.sum),
                 number(kept.min ^ SPILE_MIN_MASK),
                 number(kept.max ^ SPILE_MAX_MASK),
                 number(kept.scaled_mean),
                 number(kept.scaled_squares),
                 {buckets, buckets + storage_.histogram_buckets},
                 whole.moments};
  }

  void write_cell(spile_word cell, const Cell& value) {
    std::memset(arena_.bytes_at(cell, storage_.cell_size), 0, storage_.cell_size);
    if (const auto* number = std::get_if<std::int64_t>(&value)) {
      arena_.at<std::int64_t>(cell) = *number;
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      const std::string bytes = abi::padded(*text);
      arena_.write(
          global_.is_array() ? arena_.at<spile_word>(cell) = allocate(string_block_size(bytes.size())) : cell,
          bytes);
    } else if (const auto& stats = std::get<Stats>(value); stats.count != 0) {
      const auto word = [](std::int64_t number) { return static_cast<spile_word>(number); };
      const spile_stats_with_moments kept{
          {word(stats.count), word(stats.sum), word(stats.min) ^ SPILE_MIN_MASK,
           word(stats.max) ^ SPILE_MAX_MASK, word(stats.scaled_mean), word(stats.scaled_squares)},
          stats.moments};
      const std::size_t size = storage_.stats_words * word_size;
      arena_.write(cell, bytes_of(&kept, size));
      if (!stats.buckets.empty())
        arena_.write(cell + size, bytes_of(stats.buckets.data(), stats.buckets.size() * word_size));
    }
  }

  Arena& arena_;
  const ir::Global& global_;
  const abi::Storage& storage_;
  spile_word ref_;
};

}  // namespace

SharedGlobals::SharedGlobals(const abi::Bundle& bundle, Arena& arena) : bundle_(bundle), arena_(arena) {
  for (ir::GlobalId id = 0; id < bundle.sharing.size(); ++id) {
    const ir::Global& global = bundle.program.globals[id];
    if (!global.is_array() || bundle.sharing[id].kind == Kind::host) continue;
    for (const std::uint64_t bank_word : {std::uint64_t{0}, UINT64_MAX}) {
      arena.at<spile_table>(bank_of(id, bank_word)) = abi::empty_table(global, bundle.bpf.arena.storage[id]);
    }
  }
}

spile_word SharedGlobals::bank_of(ir::GlobalId global, std::uint64_t bank_word) const {
  const abi::Sharing& sharing = bundle_.sharing[global];
  const bool second = sharing.banked() && (bank_word >> sharing.bank & 1) != 0;
  return bundle_.bpf.arena.globals.at(global) + (second ? bundle_.bpf.arena.storage[global].bank_size : 0);
}

void SharedGlobals::empty_bank(ir::GlobalId global, spile_word bank, GlobalExchange* into) {
  Bank(arena_, bundle_, global, bank).empty([&](Element&& element) {
    if (into != nullptr) into->merge(global, std::move(element));
  });
}

void SharedGlobals::upload(GlobalExchange& globals) {
  for (ir::GlobalId id = 0; id < bundle_.sharing.size(); ++id) {
    const Kind kind = bundle_.sharing[id].kind;
    if (kind == Kind::host || kind == Kind::added) continue;
    Bank bank(arena_, bundle_, id, bank_of(id, arena_.header().banks));
    for (Element& element : globals.take(id)) {
      bank.add(element);
      if (kind == Kind::copied) globals.merge(id, std::move(element));
    }
  }
  arena_.keep_reserve();
}

void SharedGlobals::download(GlobalExchange& globals) {
  for (ir::GlobalId id = 0; id < bundle_.sharing.size(); ++id) {
    const Kind kind = bundle_.sharing[id].kind;
    if (kind == Kind::host) continue;
    empty_bank(id, bank_of(id, arena_.header().banks), kind == Kind::copied ? nullptr : &globals);
  }
}

void SharedGlobals::collect(std::uint64_t banks, GlobalExchange& globals) {
  if (banks == 0) return;
  const std::uint64_t before = shared(arena_.header().banks).fetch_xor(banks);
  arena_.wait_for_handlers();
  for (ir::GlobalId id = 0; id < bundle_.sharing.size(); ++id) {
    const abi::Sharing& sharing = bundle_.sharing[id];
    if (sharing.banked() && (banks >> sharing.bank & 1) != 0) empty_bank(id, bank_of(id, before), &globals);
  }
}

}  // namespace spile::host
