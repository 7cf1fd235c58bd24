#pragma once

#include <string>
#include <vector>

namespace gpuproc::polsar {

/// What an image holds, as far as its name tells.
struct PlaneName {
  enum class Kind {
    unknown,
    derived,  ///< VV/VH, coh_VV: it is made from channels, and is none itself.
    element,  ///< C11, T12
    term,     ///< HHHH, HHHV
    channel,  ///< VV: an intensity if the image is real.
  };
  enum class Part { whole, real, imaginary };

  Kind kind = Kind::unknown;
  std::string name;  ///< The name in upper case, without the part.
  Part part = Part::whole;

  /// "C12_real"
  [[nodiscard]] std::string text() const;
};

/// Reads what an image holds from a name such as C12_real, Sigma0_VV_db, i_IW1_VH or
/// OPERA_L2_..._VH_cropped.tif.
[[nodiscard]] PlaneName parse_plane_name(const std::string& text);

/// The runs of letters and digits in `text`, in upper case.
[[nodiscard]] std::vector<std::string> words_of(const std::string& text);

[[nodiscard]] bool is_channel_name(const std::string& name);

}  // namespace gpuproc::polsar
