#pragma once

#include <set>

#include "io/digital_rf/recording.hpp"

namespace gpuproc::digital_rf {

/// The frequencies, in Hz, to which the channel's Digital Metadata says that it was tuned during
/// `samples`: those of the last record up to their start, and of the records among them.
/// Throws InputError if that is unreadable.
[[nodiscard]] std::set<double> centre_frequencies(const Signal& signal, Range samples);

/// Some records of a Digital Metadata folder.
struct RecordChoice {
  std::filesystem::path folder;
  /// If this is not empty, only the records in which this field has one of the values are taken.
  std::string field;
  std::vector<std::string> values;
};

/// The records that "DIR[:FIELD=V,V,...]" names; nothing if DIR is no directory, either as it
/// stands or inside `recording`.
[[nodiscard]] std::optional<RecordChoice> parse_records(const std::string& text,
                                                        const std::filesystem::path& recording);

/// The times of the chosen records that lie in `samples`, in ascending order. Both are by `clock`,
/// which need not be the records' own. Their files join the job's inputs. Throws InputError if
/// there is none, or more than `most`.
[[nodiscard]] std::vector<Index> record_times(const RecordChoice& choice, const Clock& clock,
                                              Range samples, Index most, ReadContext& context);

}  // namespace gpuproc::digital_rf
