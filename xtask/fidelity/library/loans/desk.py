"""Keeps lazy values in its locals, where a careless debugger would evaluate them."""

from django.core.paginator import Paginator
from django.db import IntegrityError, transaction
from django.db.models import Count
from django.utils.functional import SimpleLazyObject

from loans.models import Author, Book, Loan


class Unavailable(Exception):
    def __str__(self):
        return f"{self.args[0]} is out"


def search(text, author=None):
    books = Book.objects.all()
    if text:
        books = books.filter(title__contains=text)
    if author is not None:
        books = books.filter(author=author)
    return books.order_by("title")


def shelves():
    authors = Author.objects.prefetch_related(
        "books",
    ).order_by("name")
    return {
        author.name: sorted(book.title for book in author.books.all())
        for author in authors
        if author.books.all()
    }


def pages(size):
    paginator = Paginator(search("").only("title"), size)
    number = 1
    while number <= paginator.num_pages:
        page = paginator.page(number)
        yield [book.title for book in page]
        number += 1


def most_lent():
    ranked = Book.objects.annotate(lent=Count("loans")).order_by("-lent", "title")
    return SimpleLazyObject(lambda: ranked.first())


def lend(book, reader):
    if not book.is_available:
        raise Unavailable(book)
    try:
        with transaction.atomic():
            return Loan.objects.create(
                book=book,
                reader=reader,
            )
    except IntegrityError:
        return None


@transaction.atomic
def lend_all(books, reader):
    lent, tried = [], 0
    for book in books:
        try:
            loan = lend(book, reader)
            if loan is None:
                continue
        except Unavailable as error:
            refused = error
            return lent, tried, refused
        finally:
            tried += 1
        lent.append(loan)
    return lent, tried, None
