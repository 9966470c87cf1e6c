// Empty nftables chains, which make the kernel call nft_do_chain for each packet at their hooks.
#pragma once

#include <string>

#include "platform/base/descriptor.hpp"
#include "platform/bundle/site.hpp"

namespace spile::host {

// The chain accepts every packet. It is in a table of the same name, which nobody else can change and which
// the kernel removes when the descriptor is closed. Throws std::system_error.
Descriptor add_empty_chain(const std::string& name, const abi::PacketEvent& hook);

}  // namespace spile::host
