#pragma once

#include "io/digital_rf/metadata.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

/// What --pulse-starts names: a dataset, or records of Digital Metadata.
namespace gpuproc {

constexpr Index kMostListedPulses = Index{1} << 26;

/// The values of `list`, exactly. Throws InputError unless they are whole, increasing and not
/// negative.
[[nodiscard]] std::vector<Index> read_pulse_starts(const Source& list);

/// The records that "DIR[:FIELD=V,V,...]" names; nothing if DIR is no directory, either as it
/// stands or inside `recording`.
[[nodiscard]] std::optional<digital_rf::RecordChoice> parse_records(
    const std::string& text, const std::filesystem::path& recording);

}  // namespace gpuproc
