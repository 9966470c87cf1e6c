// A static program cannot open libdw later, so it holds the functions that it uses.
#include "runtime/host/stacks/libdw.hpp"

#include <elfutils/libdw.h>

#include <map>
#include <string>

namespace spile::host {

bool has_libdw() { return true; }

void* find_in_libdw(const char* name) {
#define ENTRY(function) {#function, reinterpret_cast<void*>(function)}
  static const std::map<std::string, void*> functions = {ENTRY(dwarf_attr_integrate),
                                                         ENTRY(dwarf_begin),
                                                         ENTRY(dwarf_child),
                                                         ENTRY(dwarf_end),
                                                         ENTRY(dwarf_formstring),
                                                         ENTRY(dwarf_get_units),
                                                         ENTRY(dwarf_getsrc_die),
                                                         ENTRY(dwarf_getsrclines),
                                                         ENTRY(dwarf_haspc),
                                                         ENTRY(dwarf_lineaddr),
                                                         ENTRY(dwarf_lineendsequence),
                                                         ENTRY(dwarf_lineno),
                                                         ENTRY(dwarf_linesrc),
                                                         ENTRY(dwarf_onesrcline),
                                                         ENTRY(dwarf_ranges),
                                                         ENTRY(dwarf_siblingof),
                                                         ENTRY(dwarf_tag)};
  return functions.at(name);
}

}  // namespace spile::host
