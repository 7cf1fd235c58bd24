#include "io/digital_rf/metadata.hpp"

#include <cmath>

#include "io/digital_rf/metadata_files.hpp"

namespace gpuproc::digital_rf {
namespace {

namespace fs = std::filesystem;

/// NaN if the record has none.
double frequency_in(const fs::path& path, hid_t file, Index record, const Signal& signal) {
  const std::string name = fmt::format("/{}/center_frequencies", record);
  if (hdf5::check(H5Lexists(file, name.c_str(), H5P_DEFAULT)) == 0) return NAN;
  const H5::DataSet field(*hdf5::Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT)));
  const Index count = element_count(hdf5::shape_of(field.getSpace()));
  if (count != 1 && count != signal.channel->subchannels()) {
    throw InputError("{}:{} has {} values, for {} subchannels", path.string(), name, count,
                     signal.channel->subchannels());
  }
  std::vector<double> hertz(count);
  field.read(hertz.data(), H5::PredType::NATIVE_DOUBLE);
  return hertz[count == 1 ? 0 : signal.subchannel];
}

}  // namespace

std::set<double> centre_frequencies(const Signal& signal, Range samples) {
  const fs::path records = signal.channel->path() / "metadata";
  const Clock& clock = signal.channel->clock();
  ThreadPool pool(1);
  const Clock own = properties_in(records).empty() ? clock : clock_of(records, pool);
  const Index last_second = clock.millisecond_of(samples.end) / 1000;
  std::set<double> found;
  for (const fs::path& folder : latest_first(records)) {
    for (const fs::path& path : latest_first(folder)) {
      if (second_of(path).value_or(kHuge) > last_second) continue;
      const bool reached_start = hdf5::guarded(Fault::input, "cannot read " + path.string(), [&] {
        const hdf5::Id file = open_records(path);
        for (const Index record : records_latest_first(*file)) {
          const Index sample = converted(record, own, clock);
          if (sample >= samples.end) continue;
          const double hertz = frequency_in(path, *file, record, signal);
          if (!std::isnan(hertz)) found.insert(hertz);
          if (sample <= samples.begin) return true;
        }
        return false;
      });
      if (reached_start) return found;
    }
  }
  return found;
}

}  // namespace gpuproc::digital_rf
