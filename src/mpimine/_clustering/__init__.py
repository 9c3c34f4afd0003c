"""What the clustering jobs share above `spatial`: their result, its files and its pictures."""
