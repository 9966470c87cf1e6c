// A static program would load the machine's own modules for LDAP and the like, which belong to another C
// library. So it reads /etc/passwd itself, and asks getent about any other user.
#include <nss.h>
#include <pwd.h>

#include <cstdio>
#include <string>

#include "platform/base/process.hpp"

extern "C" passwd* __real_getpwuid(uid_t id);

extern "C" passwd* __wrap_getpwuid(uid_t id) {
  if (passwd* local = __real_getpwuid(id); local != nullptr || spile::find_on_path("getent").empty())
    return local;
  std::string line = spile::run_command({"getent", "passwd", std::to_string(id)}).output;
  FILE* stream = line.empty() ? nullptr : fmemopen(line.data(), line.size(), "r");
  if (stream == nullptr) return nullptr;
  passwd* user = fgetpwent(stream);
  std::fclose(stream);
  return user;
}

[[gnu::constructor]] static void use_only_files() { __nss_configure_lookup("passwd", "files"); }
