"""From sums by bin to MMD, HSIC and Stein statistics, and the default tests' views."""
