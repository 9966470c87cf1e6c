// A kernel image, a kernel module, or a user program or library, with whatever describes it: symbols, BTF
// and DWARF. Each is read on first need. Patterns are shell wildcards. Unreadable files throw
// std::runtime_error.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/debuginfo/scope.hpp"
#include "platform/arch/machine_code.hpp"
#include "platform/system/elf_file.hpp"

namespace spile::debuginfo {

// One copy of a function's code. Its strings live as long as the Binary.
struct Function {
  std::string_view name;    // as in the source, without class or namespace
  std::string_view symbol;  // at `entry`, such as "f.isra.0" or a mangled name; empty if inlined
  std::string_view file;    // of the definition; empty without DWARF
  int line = 0;
  std::string_view call_file;  // of an inlined copy
  int call_line = 0;
  Address entry = 0;  // 0 if only BTF knows the function: then `symbol` is all there is to attach by
  bool is_inlined = false;
  bool is_clone = false;     // .isra, .constprop and the like, whose arguments follow no convention
  bool is_fragment = false;  // a .part, whose start is no call; only statements and labels have these
  bool is_external = false;
  bool is_indirect = false;  // `entry` is an IFUNC resolver, which calls do not pass through
  std::uint64_t die = 0;     // identifies its DWARF entry; 0 if it has none
  std::uint32_t unit = 0;
};

struct FunctionQuery {
  std::string name = "*";         // also matches "Class::method" and mangled names
  std::string file;               // matches whole, or after an implied "*/"; empty for any
  int line = 0;                   // if set, only the function of each file that this line lies in
  bool may_skip_inlined = false;  // which spares a search of the whole kernel
};

struct CodeLine {
  Function function;  // the innermost copy that holds it
  Address address = 0;
  std::string_view file;
  int line = 0;
  std::string_view label;  // set by labels() alone
  // Optimized code starts several statements at one address. This says which of them it is, from 0.
  std::optional<std::uint32_t> view;
};

struct Callee {
  Function function;
  Address return_address = 0;  // in the caller; 0 for an inlined callee
};

struct SectionOffset {
  std::string section;
  std::uint64_t offset = 0;
};

struct Section {
  Address address = 0;
  std::string_view bytes;
};

struct PltEntry {
  std::string_view name;
  Address address = 0;
};

// A function's type in BTF.
struct Prototype {
  struct Parameter {
    std::string name;
    const CType* type = nullptr;
  };
  std::vector<Parameter> parameters;
  const CType* result = nullptr;
  bool is_variadic = false;
  std::uint32_t btf_id = 0;
};

class Binary {
 public:
  enum class Kind : std::uint8_t { kernel, module, user };
  struct Parts;
  explicit Binary(std::unique_ptr<Parts> parts);
  Binary(const Binary&) = delete;
  Binary& operator=(const Binary&) = delete;
  ~Binary();
  Parts& parts() { return *parts_; }  // opaque outside this folder

  [[nodiscard]] Kind kind() const;
  [[nodiscard]] const Arch& arch() const;
  [[nodiscard]] const std::string& name() const;  // "kernel", the module's name, or the file's real path
  [[nodiscard]] ir::Space space() const { return kind() == Kind::user ? ir::Space::user : ir::Space::kernel; }
  std::string build_id();  // in hex; empty if it has none

  bool has_dwarf();
  [[nodiscard]] bool has_sought_dwarf() const;
  bool has_btf();
  // For when has_dwarf() is false: names the package to install and the paths that were tried.
  std::string missing_dwarf_advice();

  // Functions come from DWARF if there is any, and otherwise from symbols or BTF. Each call of a function
  // passes the entry of exactly one of its copies. They are sorted by name, then by address.
  std::vector<Function> functions(const FunctionQuery& query);
  std::optional<Function> function_at(Address address);  // the innermost copy that holds the address
  std::vector<std::string_view> function_names();        // for suggestions
  std::vector<std::string_view> source_files(const std::string& pattern);  // that define functions
  std::string qualified_name(const Function& function);                    // "ns::Class::method"
  // The first place at which an unoptimized function has its parameters in its frame. Empty for any other.
  std::optional<Address> prologue_end(const Function& function);

  // For each copy of each matching function, every line that has code, once, sorted by file and line.
  std::vector<CodeLine> statements(const FunctionQuery& query);
  std::optional<CodeLine> statement_at(Address address);  // its address is where that line's code starts
  std::vector<CodeLine> labels(const FunctionQuery& query, const std::string& label_pattern);
  std::vector<Callee> callees(const Function& caller);

  // Parameters are right at `function.entry` even in unoptimized code, so no probe has to skip a prologue.
  // Without DWARF they come from BTF.
  ScopePtr scope_at_entry(const Function& function);
  ScopePtr scope_at_return(const Function& function);  // has only $return and globals
  ScopePtr scope_at(const Function& function, Address address, std::optional<std::uint32_t> view = {});

  // From BTF.
  std::optional<Prototype> prototype(std::string_view function);
  std::vector<std::string_view> btf_functions(const std::string& pattern);
  std::vector<std::string_view> tracepoints(const std::string& pattern);
  std::optional<Prototype> tracepoint(std::string_view name);  // without the leading `void* __data`
  std::string tracepoint_system(std::string_view name);        // "sched"; empty if unknown
  // Parameter n is ir::Op::argument n, as for tracepoints and LSM hooks.
  ScopePtr scope_of_arguments(const Prototype& prototype);

  // `name` may start with "struct ", "union ", "enum " or "class ". The unit that holds `near` goes first.
  const CType* find_type(std::string_view name, std::optional<Address> near = {});
  // Slower in the kernel than find_type, which uses BTF there, but it keeps each dimension of an array.
  const CType* find_dwarf_type(std::string_view name, std::optional<Address> near = {});
  std::optional<std::int64_t> find_enumerator(std::string_view name, std::optional<Address> near = {});
  std::optional<Variable> find_global(std::string_view name, const std::string& file = {},
                                      std::optional<Address> near = {});

  std::optional<Variable> find_unit_global(std::string_view name, Address code);  // only what that code sees

  std::optional<Variable> find_untyped_global(std::string_view name);  // by its symbol; its type is void

  const std::vector<Symbol>& symbols();  // in no order
  std::vector<Symbol> find_symbols(std::string_view name);
  std::optional<Symbol> symbol_at(Address address);  // the function or object that holds the address

  // Kernel: an offset from _stext. Module: an offset into a section. Empty for a per-CPU address.
  std::optional<ir::Address> relocatable(Address address);
  std::optional<SectionOffset> section_offset(Address address);
  std::optional<std::uint64_t> file_offset(Address address);
  std::optional<Section> section(std::string_view name);
  std::string_view bytes_at(Address address);  // up to the end of the section; empty if not in the file
  std::vector<Note> notes(std::string_view section_name);
  std::vector<PltEntry> plt_entries();
  // The code of the real function that starts at `entry`, with the parts that the compiler moved away from
  // it. Empty if its extent is unknown, or it is not all instructions.
  std::vector<MachineInstruction> instructions_of(Address entry);
  // Whether the stack is, at this instruction, as it was at the function's entry. Empty if that is not
  // recorded.
  std::optional<bool> has_no_frame_at(Address address);
  // Needs no symbols. It is false where the file does not say how to unwind.
  bool starts_instruction(Address address);
  // What the loader stores in a slot of the GOT: the address of a named function, or one in this file.
  std::optional<Symbol> slot_value(Address slot);
  bool is_go() { return section(".go.buildinfo").has_value(); }
  bool is_position_independent();
  bool is_executable();  // and not a library
  bool is_64_bit();
  Address code_start();  // of the lowest executable segment
  struct ThreadLocalBlock {
    std::uint64_t size = 0, alignment = 1;
  };
  std::optional<ThreadLocalBlock> thread_local_block();

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace spile::debuginfo
