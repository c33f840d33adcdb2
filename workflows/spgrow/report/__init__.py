"""What a comparison leaves to read and explore: report.html, figures/ and tables/."""
