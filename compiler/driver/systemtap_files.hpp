// SystemTap installs its own tapset in the folder where other packages put theirs. Its functions are C for
// SystemTap's runtime, so Spile must never read those files, and tells them by their paths alone.
#pragma once

#include <filesystem>

namespace spile::driver {

// Whether this is the subfolder that holds most of SystemTap's tapset, and nothing else.
bool is_systemtaps_kernel_folder(const std::filesystem::path& folder);

// The path must have no symbolic links.
bool is_systemtaps_own_file(const std::filesystem::path& file);

}  // namespace spile::driver
