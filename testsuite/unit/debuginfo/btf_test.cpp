#include "compiler/debuginfo/btf.hpp"

#include <bpf/btf.h>

#include "testsuite/unit/catch.hpp"

namespace {

using Table = std::unique_ptr<btf, decltype(&btf__free)>;

std::string_view bytes_of(const Table& table) {
  std::uint32_t size = 0;
  const void* start = btf__raw_data(table.get(), &size);
  return {static_cast<const char*>(start), size};
}

}  // namespace

// Its .BTF.base section has the kernel's structures with their names and sizes, but without members.
TEST_CASE("a module that was built apart from the kernel finds the kernel's types by their names") {
  const Table whole(btf__new_empty(), btf__free);
  const int number = btf__add_int(whole.get(), "long", 8, BTF_INT_SIGNED);
  btf__add_struct(whole.get(), "file", 16);
  btf__add_field(whole.get(), "f_mode", number, 0, 0);
  btf__add_field(whole.get(), "f_pos", number, 64, 0);

  const Table stand_ins(btf__new_empty(), btf__free);
  const int file = btf__add_struct(stand_ins.get(), "file", 16);
  const Table own(btf__new_empty_split(stand_ins.get()), btf__free);
  const int pointer = btf__add_ptr(own.get(), file);
  const int signature = btf__add_func_proto(own.get(), 0);
  btf__add_func_param(own.get(), "opened", pointer);
  btf__add_func(own.get(), "own_open", BTF_FUNC_GLOBAL, signature);

  spile::debuginfo::Btf kernel(bytes_of(whole), nullptr);
  spile::debuginfo::Btf module(bytes_of(own), &kernel, bytes_of(stand_ins));
  const auto parameter =
      module.prototype("own_open").value_or(spile::debuginfo::Prototype{}).parameters.at(0);
  CHECK(parameter.name == "opened");
  CHECK(type_name(*parameter.type) == "struct file*");
  CHECK(parameter.type->target->body().members.at(1).name == "f_pos");
  CHECK(parameter.type->target->body().members.at(1).bit_offset == 64);
}
