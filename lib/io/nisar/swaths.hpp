#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "io/container.hpp"

namespace gpuproc {

/// One sub-band of a NISAR product. It is made from the datasets that are really there,
/// since a product's own list of channels may name absent ones.
struct NisarSwath {
  char band = 'L';       ///< L or S.
  char frequency = 'A';  ///< A or B.
  std::string product;   ///< RSLC, GSLC or GCOV.
  std::string root;      ///< The product's group, above its images and its metadata.
  std::string group;
  /// Maps a name such as "HH" to the dataset of that channel, or of its power.
  std::map<std::string, std::string> channels;
  std::map<std::string, std::string> terms;  ///< GCOV's, from "HHHV" to its dataset.
  Shape shape;                               ///< The shape of the first channel.
  std::string azimuth_time;                  ///< Datasets, which may be absent.
  std::string slant_range;
  std::string sub_swath_count;
  std::string exception_mask;
  /// The dataset of valid ranges for each sub-swath, from 1.
  std::map<Index, std::string> valid_ranges;

  [[nodiscard]] bool is_geocoded() const { return product != "RSLC"; }
};

/// True for a name such as HHHV: the mean of one channel times the conjugate of another.
[[nodiscard]] bool is_covariance_term(const std::string& name);

/// The bit that is set in a uint16 exception mask where `channel` is valid; 0 if it has none.
[[nodiscard]] unsigned nisar_valid_bit(const std::string& channel);

/// True if the product says that nothing was transmitted for the channel in this dataset.
[[nodiscard]] bool is_receive_only(const Container& file, const std::string& dataset);

/// What a GCOV product says that its terms are: "gamma0", "sigma0" or "beta0". Empty if it does
/// not.
[[nodiscard]] std::string gcov_convention(const Container& file, const NisarSwath& swath);

/// L before S, and A before B; none if `file` is no such product.
[[nodiscard]] std::vector<NisarSwath> nisar_swaths(const Container& file);

/// For `info`: the sub-bands and their channels. Empty for any other file.
[[nodiscard]] Json::Object describe_nisar(const Container& file);

}  // namespace gpuproc
