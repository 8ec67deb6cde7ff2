"""Rows that make a query when they are printed, measured or asked for a property."""

from functools import cached_property

from django.db import models


class Author(models.Model):
    name = models.CharField(max_length=40, unique=True)

    def __str__(self):
        return f"{self.name} ({self.books.count()} books)"

    @cached_property
    def titles(self):
        books = self.books.order_by("title")
        return [book.title for book in books]


class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE, related_name="books")
    title = models.CharField(max_length=40)
    copies = models.IntegerField(default=1)

    def __str__(self):
        return f"{self.title} by {self.author.name}"

    @property
    def is_available(self):
        return self.loans.count() < self.copies


class Loan(models.Model):
    book = models.ForeignKey(Book, models.CASCADE, related_name="loans")
    reader = models.CharField(max_length=40)

    class Meta:
        unique_together = [("book", "reader")]

    def __str__(self):
        return f"{self.reader} has {self.book}"
