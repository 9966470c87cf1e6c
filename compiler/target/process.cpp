// Finds, at run time, where the current process has loaded a program or library.
#include <elf.h>
#include <fmt/core.h>
#include <link.h>

#include <cstddef>
#include <cstring>

#include "compiler/target/walker.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"

namespace spile::target {
namespace {

using debuginfo::Binary;
using ir::Op;
using ir::Operand;

constexpr std::int64_t most_libraries = 4096;
constexpr const char* needs_glibc = "a library's thread-local variables need glibc 2.34 or later";

class Process {
 public:
  Process(const Context& context, Binary& binary, ir::Builder& builder)
      : context_(context), binary_(binary), builder_(builder), walker_(context, builder) {}

  Operand load_bias() {
    if (is_at_known_address()) {
      const auto pc = static_cast<std::int64_t>(ir::Register::pc);
      return plus(builder_.value(Op::read_register, ir::Type::integer, {}, 0, pc),
                  -*context_.scope->origin().pc);
    }
    if (!binary_.is_executable()) return load(link_map(), offsetof(::link_map, l_addr));
    const Operand bias = plus(walker_.value(of_task({"mm", "start_code"})), -binary_.code_start());
    emit_if(builder_, is_loaded_at(bias), [] {}, [&] { raise_absent(); });
    return bias;
  }

  // The program's block lies next to the thread pointer, and a table gives those of libraries.
  Operand thread_local_block() {
    const std::optional<Binary::ThreadLocalBlock> block = binary_.thread_local_block();
    if (!block || !binary_.is_64_bit())
      throw Error{"thread-local variables need a 64-bit program or library"};
    const Arch::Programs& facts = binary_.arch().programs;
    const Operand thread = thread_pointer();
    if (binary_.is_executable()) {
      return plus(thread, facts.thread_block_offset(static_cast<std::int64_t>(block->size),
                                                    static_cast<std::int64_t>(block->alignment)));
    }
    constexpr std::int64_t slot_size = 16, unallocated = -1;
    const Operand slot =
        builder_.binary(Op::multiply, load(link_map(), module_id_offset()), Operand::integer(slot_size));
    const Operand start = load(builder_.binary(Op::add, load(thread, facts.thread_table_offset), slot), 0);
    const Operand is_unset =
        builder_.binary(Op::less_unsigned, plus(start, -unallocated), Operand::integer(2));
    emit_if(builder_, is_unset, [&] {
      emit_raise(builder_, "this thread has not used the thread-local storage of " + binary_.name());
    });
    return start;
  }

 private:
  [[nodiscard]] bool is_at_known_address() const {
    return context_.scope != nullptr && context_.scope->origin().binary == &binary_ &&
           context_.scope->origin().pc;
  }

  Operand plus(Operand value, std::uint64_t offset) {
    return builder_.binary(Op::add, value, Operand::integer(static_cast<std::int64_t>(offset)));
  }

  Operand load(Operand address, std::uint64_t offset, std::int64_t size = 8) {
    return builder_.value(Op::load, ir::Type::integer, {plus(address, offset)},
                          static_cast<std::uint32_t>(ir::Space::user), size);
  }

  void raise_absent() { emit_raise(builder_, "the current process has not loaded " + binary_.name()); }

  Object of_task(const std::vector<std::string>& members) {
    Object object{.type = context_.catalog.kernel().image().find_type("struct task_struct"),
                  .address = builder_.value(Op::context, ir::Type::integer, {}, 0,
                                            static_cast<std::int64_t>(ir::Context::task))};
    if (object.type == nullptr)
      throw Error{"finding " + binary_.name() + " in memory needs the kernel's BTF or DWARF"};
    for (const std::string& member : members) object = walker_.member(object, member);
    return object;
  }

  // By the end of its build id, or failing that by the start of its code.
  Operand is_loaded_at(Operand bias) {
    std::optional<debuginfo::Section> mark = binary_.section(".note.gnu.build-id");
    if (!mark) mark = binary_.section(".text");
    std::int64_t expected = 0;
    if (!mark || mark->bytes.size() < sizeof expected) return Operand::integer(1);
    const std::size_t offset = mark->bytes.size() - sizeof expected;
    std::memcpy(&expected, mark->bytes.data() + offset, sizeof expected);
    const ir::LocalId verdict = builder_.add_local(ir::Type::integer);
    const auto compare = [&] {
      builder_.assign(verdict, builder_.binary(Op::equal, load(bias, mark->address + offset),
                                               Operand::integer(expected)));
    };
    emit_try(builder_, compare, [&] { builder_.assign(verdict, Operand::integer(0)); });
    return Operand::local(verdict);
  }

  // What the kernel told the program at its start.
  Operand auxiliary_value(std::int64_t wanted) {
    const Object vector = of_task({"mm", "saved_auxv"});
    const ir::LocalId index = builder_.add_local(ir::Type::integer);
    const auto word = [&](std::uint64_t offset) {
      return walker_.value(walker_.element(vector, plus(Operand::local(index), offset)));
    };
    builder_.assign(index, Operand::integer(0));
    const auto is_other_entry = [&] { return is_neither(word(0), wanted, AT_NULL); };
    emit_while(builder_, is_other_entry, [&] { builder_.assign(index, plus(Operand::local(index), 2)); });
    return word(1);
  }

  Operand is_neither(Operand value, std::int64_t one, std::int64_t other) {
    return builder_.binary(Op::bit_and, builder_.binary(Op::not_equal, value, Operand::integer(one)),
                           builder_.binary(Op::not_equal, value, Operand::integer(other)));
  }

  // The first of the records from `first` on whose leading 32 bits are `kind`. One of kind 0 ends them.
  Operand find_record(Operand first, std::uint64_t size, std::int64_t kind) {
    const ir::LocalId record = builder_.add_local(ir::Type::integer);
    const auto its_kind = [&] { return load(Operand::local(record), 0, sizeof(Elf64_Word)); };
    builder_.assign(record, first);
    emit_while(
        builder_, [&] { return is_neither(its_kind(), kind, 0); },
        [&] { builder_.assign(record, plus(Operand::local(record), size)); });
    emit_if(builder_, its_kind(), [] {}, [&] { raise_absent(); });
    return Operand::local(record);
  }

  // Every dynamic loader, in a container too, leaves the address of its r_debug in the program's DT_DEBUG.
  Operand debugger_record() {
    const Operand headers = auxiliary_value(AT_PHDR);
    const auto address_of = [&](std::int64_t segment) {
      return load(find_record(headers, sizeof(Elf64_Phdr), segment), offsetof(Elf64_Phdr, p_vaddr));
    };
    const Operand bias = builder_.binary(Op::subtract, headers, address_of(PT_PHDR));
    const Operand dynamic = builder_.binary(Op::add, bias, address_of(PT_DYNAMIC));
    return load(find_record(dynamic, sizeof(Elf64_Dyn), DT_DEBUG), offsetof(Elf64_Dyn, d_un));
  }

  // The binary's entry in the list that the dynamic loader keeps for debuggers.
  Operand link_map() {
    const std::optional<debuginfo::Section> dynamic = binary_.section(".dynamic");
    if (!dynamic || !binary_.is_64_bit()) {
      throw Error{fmt::format("'{}' can be found in memory only from a probe inside it", binary_.name())};
    }
    const ir::LocalId entry = builder_.add_local(ir::Type::integer);
    const ir::LocalId steps = builder_.add_local(ir::Type::integer);
    const Operand current = Operand::local(entry);
    builder_.assign(entry, load(debugger_record(), offsetof(r_debug, r_map)));
    builder_.assign(steps, Operand::integer(0));
    const auto is_another = [&] {
      const Operand goes_on =
          builder_.binary(Op::less, Operand::local(steps), Operand::integer(most_libraries));
      emit_if(builder_, builder_.binary(Op::multiply, current, goes_on), [] {}, [&] { raise_absent(); });
      const Operand bias = load(current, offsetof(::link_map, l_addr));
      const Operand fits =
          builder_.binary(Op::equal, load(current, offsetof(::link_map, l_ld)), plus(bias, dynamic->address));
      const ir::LocalId differs = builder_.add_local(ir::Type::integer);
      builder_.assign(differs, Operand::integer(1));
      emit_if(builder_, fits, [&] { builder_.assign(differs, plus(is_loaded_at(bias), -1)); });
      return Operand::local(differs);
    };
    emit_while(builder_, is_another, [&] {
      builder_.assign(entry, load(current, offsetof(::link_map, l_next)));
      builder_.assign(steps, plus(Operand::local(steps), 1));
    });
    return current;
  }

  Binary* glibc() {
    const std::string root = root_behind(binary_.name());
    const std::string name(binary_.arch().programs.loader);
    if (binary_.is_executable()) {
      const std::optional<debuginfo::Section> wanted = binary_.section(".interp");
      if (!wanted) return &binary_;
      if (!wanted->bytes.starts_with(name)) return nullptr;
    }
    const std::string loader =
        root.empty() ? context_.catalog.named(name).name() : resolve_in_root(root, name);
    const std::string path = loader.substr(0, loader.rfind('/')) + "/libc.so.6";
    return loader.empty() || !file_exists(path) ? nullptr : &context_.catalog.program(path);
  }

  // glibc describes its private structures to debuggers, in numbers of 32 bits. A field has a size, a count
  // and an offset.
  std::optional<std::uint32_t> glibc_number(const std::string& name, std::size_t index) {
    Binary* libc = glibc();
    if (libc == nullptr) return std::nullopt;
    std::uint32_t number = 0;
    for (const Symbol& symbol : libc->find_symbols("_thread_db_" + name)) {
      const std::string_view bytes = libc->bytes_at(symbol.address + index * sizeof number);
      if (bytes.copy(reinterpret_cast<char*>(&number), sizeof number) == sizeof number) return number;
    }
    return std::nullopt;
  }

  std::uint64_t module_id_offset() {
    if (const auto offset = glibc_number("link_map_l_tls_modid", field_offset)) return *offset;
    throw Error{needs_glibc};
  }

  // Where the kernel's copy may be stale, the pointer is the end of glibc's struct pthread. The kernel always
  // has the address of the id in that, as it clears the id when the thread ends.
  Operand thread_pointer() {
    const Arch::Programs& facts = binary_.arch().programs;
    std::vector<std::string> path{"thread"};
    for (const std::string_view member : split(facts.thread_pointer, ".")) path.emplace_back(member);
    const Operand saved = walker_.value(of_task(path));
    if (!facts.thread_pointer_lags) return saved;
    const auto size = glibc_number("sizeof_pthread", 0),
               id_offset = glibc_number("pthread_tid", field_offset);
    if (!size || !id_offset) return saved;
    const ir::LocalId pointer = builder_.add_local(ir::Type::integer);
    const Operand id_address = walker_.value(of_task({"clear_child_tid"}));
    builder_.assign(pointer, saved);
    emit_if(builder_, id_address, [&] { builder_.assign(pointer, plus(id_address, *size - *id_offset)); });
    return Operand::local(pointer);
  }

  static constexpr std::size_t field_offset = 2;

  const Context& context_;
  Binary& binary_;
  ir::Builder& builder_;
  Walker walker_;
};

}  // namespace

Operand emit_load_bias(const Context& context, Binary& binary, ir::Builder& builder) {
  return Process(context, binary, builder).load_bias();
}

Operand emit_thread_local_block(const Context& context, Binary& binary, ir::Builder& builder) {
  return Process(context, binary, builder).thread_local_block();
}

}  // namespace spile::target
