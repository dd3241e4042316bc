"""What the scripts share: pinned tools and a throwaway control plane."""
