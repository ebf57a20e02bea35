#pragma once

#include "assay/engines/engine.h"

// Measured profiles, kept for a week in the user's cache folder.
namespace assay::probe {

struct Cached {
  Profile profile;
  engines::Measured measured;
};

// All that the engine's arithmetic is known to depend on, as text.
std::string cache_key(const engines::Spec& spec, const engines::Info& engine);

// None if there is no entry, or if it is old or damaged.
std::optional<Cached> find_cached(const std::string& key, const Profile& presumed);

// Sets the entry's file. A cache that cannot be written only costs time.
void keep_in_cache(const std::string& key, Cached& entry);

}  // namespace assay::probe
