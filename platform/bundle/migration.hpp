// Brings a bundle of an older version up to the present one.
#pragma once

#include "platform/bundle/bundle.hpp"

namespace spile::abi {

// Fills in the fields that `version` did not have. The bundle's program must be valid.
void migrate(Bundle& bundle, unsigned version);

}  // namespace spile::abi
