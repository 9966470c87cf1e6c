// A script's BPF code, and the plan of the memory that it shares with staprun.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/bundle/site.hpp"

namespace spile::abi {

// An instruction that staprun completes: a call, a callback's address, a map or a load-time constant.
struct BpfReference {
  std::uint32_t instruction = 0;
  std::string symbol;
  std::uint32_t offset = 0;  // into the arena
};

struct BpfRoutine {
  std::string name;
  bool global = false;  // verified once, on its own, with unknown integer arguments
  std::uint8_t parameters = 0;
  std::vector<std::uint64_t> code;
  std::vector<BpfReference> references;
};

struct BpfEntry {
  std::uint32_t handler = 0;
  Form form = Form::triggered;
  std::string routine;
};

// Which structures of platform/bundle/arena.h a bundle's kernel code uses.
enum class ArenaVersion : std::uint32_t { first = 1 };

// How one global lies in the arena. Sizes are in bytes.
struct Storage {
  std::uint64_t cell_size = 0;  // of a scalar, or of the value within an element
  std::uint64_t bank_size = 0;  // of a scalar's cell, or of a table with its hash buckets
  // Of an aggregate: how many words of spile_stats it keeps, and how many buckets follow them.
  std::uint64_t stats_words = 0, histogram_buckets = 0;
  // Of an array, as in spile_table.
  std::uint64_t capacity = 0, bucket_mask = 0, string_words = 0;
};

// Offsets in the arena; platform/bundle/arena.h draws it.
struct ArenaPlan {
  std::vector<std::uint8_t> constants;  // copied to the arena's start, after its header
  std::uint32_t counters = 0;
  std::uint32_t addresses = 0;
  std::vector<std::uint32_t> globals;  // by global: its first bank
  std::uint32_t fixed_size = 0;        // the scratch slots follow
  std::uint32_t slot_size = 0;
  std::uint32_t stage_size = 0;
  std::uint32_t heap_size = 0;  // to start with

  Since<2> version_2;
  ArenaVersion version = ArenaVersion::first;
  std::vector<Storage> storage;  // by global
  // A word for each global, which counts its keys that were as long as a string can be. 0 if there are none.
  std::uint32_t full_keys = 0;
};

struct BpfImage {
  static constexpr const char* service = "spile_serve";  // the routine that answers a spile_request
  std::vector<BpfRoutine> routines;
  std::vector<BpfEntry> entries;
  ArenaPlan arena;
};

}  // namespace spile::abi
