"""Every query is counted, and the total is printed, so one more shows wherever it is made."""

from django.db import connection
from django.test import TestCase
from django.utils.functional import empty

from loans import desk
from loans.models import Author, Book


class DeskTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        for name, titles in [("Austen", ["Emma", "Persuasion"]), ("Eliot", ["Romola"])]:
            author = Author.objects.create(name=name)
            Book.objects.bulk_create(Book(author=author, title=title) for title in titles)
        Book.objects.filter(title="Emma").update(copies=2)

    def run(self, result=None):
        queries = []

        def record(execute, sql, *rest):
            queries.append(sql)
            return execute(sql, *rest)

        with connection.execute_wrapper(record):
            super().run(result)
        print(self.id(), len(queries))

    def test_a_search_is_lazy(self):
        author = Author.objects.get(name="Austen")
        with self.assertNumQueries(0):
            books = desk.search("m", author)
        self.assertIsNone(books._result_cache)
        with self.assertNumQueries(1):
            self.assertEqual([book.title for book in books], ["Emma"])

    def test_a_relation_is_fetched_once(self):
        with self.assertNumQueries(1):
            book = desk.search("Romola").get()
        with self.assertNumQueries(1):
            self.assertEqual(str(book), "Romola by Eliot")
            self.assertEqual(book.author.name, "Eliot")

    def test_a_cached_property_is_filled_when_asked(self):
        author = Author.objects.get(name="Austen")
        for queries in (1, 0):
            with self.subTest(queries), self.assertNumQueries(queries):
                self.assertEqual(author.titles, ["Emma", "Persuasion"])

    def test_shelves_are_prefetched(self):
        with self.assertNumQueries(2):
            self.assertEqual(
                desk.shelves(),
                {"Austen": ["Emma", "Persuasion"], "Eliot": ["Romola"]},
            )

    def test_pages_leave_columns_deferred(self):
        with self.assertNumQueries(3):
            self.assertEqual(list(desk.pages(2)), [["Emma", "Persuasion"], ["Romola"]])

    def test_a_lazy_object_waits(self):
        with self.assertNumQueries(0):
            book = desk.most_lent()
        self.assertIs(book._wrapped, empty)
        with self.assertNumQueries(1):
            self.assertEqual(book.title, "Emma")

    def test_lending_stops_at_a_book_that_is_out(self):
        books = desk.search("")
        with self.assertNumQueries(15):
            lent, tried, refused = desk.lend_all(books, "Ada")
        self.assertEqual((len(lent), tried, refused), (3, 3, None))
        with self.assertNumQueries(8):
            lent, tried, refused = desk.lend_all(books, "Ada")
        with self.assertNumQueries(1):
            self.assertEqual((lent, tried, str(refused)), ([], 1, "Persuasion by Austen is out"))
