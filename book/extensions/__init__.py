"""What turns the notebooks into the book's pages, its downloads and the students' copies."""
