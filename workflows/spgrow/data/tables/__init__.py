"""Users' files and frames, however they were saved, as cells under named columns."""
