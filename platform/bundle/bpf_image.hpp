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
};

struct BpfImage {
  static constexpr const char* service = "spile_serve";  // the routine that answers a spile_request
  std::vector<BpfRoutine> routines;
  std::vector<BpfEntry> entries;
  ArenaPlan arena;
};

}  // namespace spile::abi
