// libdw is opened only when a script asks for source lines. A static program has its own definition, in
// packaging/static.
#pragma once

namespace spile::host {

bool has_libdw();
// Throws std::runtime_error if the library is missing.
void* find_in_libdw(const char* name);

}  // namespace spile::host
